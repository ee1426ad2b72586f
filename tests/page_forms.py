"""Reading the forms of a page, and sending them as a browser would."""

import io
from html.parser import HTMLParser
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from werkzeug.datastructures import MultiDict


class Form(NamedTuple):
    action: str
    fields: MultiDict

    def filled(self, **typed):
        """False unticks a checkbox, and a (name, bytes) pair or a list of them chooses files."""
        fields = self.fields.copy()
        for name, value in typed.items():
            fields.setlist(name, value if isinstance(value, list) else [value] if value is not False else [])
        return Form(self.action, fields)

    def send(self, client, **options):
        data = MultiDict(
            (name, (io.BytesIO(value[1]), value[0]) if isinstance(value, tuple) else value)
            for name, value in self.fields.items(multi=True)
        )
        return client.post(self.action, data=data, headers={"Origin": "http://localhost"}, **options)


class _Reader(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.page, self.forms, self.fields = page, [], MultiDict()

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.fields = MultiDict()
            if given.get("method") == "post":
                self.forms.append(Form(given.get("action", self.page), self.fields))
        elif "formaction" in given:
            self.forms.append(Form(given["formaction"], self.fields))
        elif tag == "select":
            self.select = given.get("name")
        elif tag == "option" and ("selected" in given or self.select not in self.fields):
            self.fields[self.select] = given.get("value")
        elif tag in ("input", "textarea") and "name" in given and given.get("type") != "file":
            if given.get("type") not in ("checkbox", "radio"):
                self.fields.add(given["name"], given.get("value", ""))
            elif "checked" in given:
                self.fields.add(given["name"], given.get("value", "on"))

    def handle_data(self, text):
        if self.lasttag == "option" and self.fields.get(self.select, "") is None:
            self.fields[self.select] = text.strip()

    def handle_endtag(self, tag):
        if tag == "form":
            self.fields = MultiDict()


def forms_in(response):
    reader = _Reader(response.request.path)
    reader.feed(response.text)
    return reader.forms


def path_of(form):
    return unquote(urlsplit(form.action).path)


def form_on(client, page, action=None):
    """The page's first form that posts to an address, which is by default the page's own."""
    return next(form for form in forms_in(client.get(page)) if path_of(form) == (action or page))


def question_in(response):
    """The form that says yes, if the response asks first."""
    return next((form for form in forms_in(response) if "form_confirmed" in form.fields), None)
