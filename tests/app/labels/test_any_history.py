"""Several people do all that can be done to labels, in any order, and the product must follow a model."""

import itertools
import sys
import uuid

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from tests.app.uploading import upload
from tests.label_model import Deed, Model, Upload, fits, full
from tests.scanning import act
from tests.support import ANSWERS, STREAKS_API, noise, read_rows

from skysieve.labels.services import count_labelled, infer
from skysieve.projects.services import set_member
from skysieve.review.teams.agreement import count_disputes, count_gold
from skysieve.streaks.questions import STREAKS
from skysieve.training.snapshots import gather

ITEMS = ["a.jpg", "b.jpg"]
PROGRAM = "skysieve/program"

items = st.sampled_from(ITEMS)
datasets = st.sampled_from(["first", "second"])
# Lena is the one whose role changes.
leads = st.sampled_from(["lena", "lead"])
people = st.sampled_from(["lena", "lead", "ann"])
labels = st.sampled_from(
    [choice.words for choice in STREAKS.choices] + [("real",), ("ditch",), ("keep",)]
).map(frozenset)
# Which of the things that could be taken back, counting from the latest.
places = st.integers(0, 3)


def words_in(row):
    return frozenset(row[question] for question in ANSWERS if row[question])


class Team(RuleBasedStateMachine):
    runs = itertools.count()

    def __init__(self, home, project, clients):
        super().__init__()
        self.home, self.project, self.clients, self.model = home, project, clients, Model()
        self.run = next(self.runs)
        self.files = {name: noise(len(ITEMS) * self.run + number) for number, name in enumerate(ITEMS)}
        self.ids, self.made, self.leads = {}, set(), {"lead"}
        # As (who, key, whether it took a lead).
        self.undoable = []
        self.change_role()

    def teardown(self):
        """Every run ends by withdrawing what is left, oldest first, which is when later imports matter."""
        try:
            if not sys.exception():
                for dataset in list(self.model.deleted):
                    self.delete_or_restore(dataset)
                while self.model.uploads:
                    self.withdraw(0)
                    self.everything_says_what_the_model_says()
        finally:
            for dataset in self.made - self.model.deleted:
                self.delete_or_restore(dataset)

    def url(self, dataset):
        return f"{STREAKS_API}/datasets/{dataset}-{self.run}"

    def do(self, who, action, deed, allowed=True):
        """Send one action, which must be refused exactly when the model says so."""
        needs_lead = deed.ruling or deed.kind in ("gold", "ungold", "unrule")
        has_entry = any(item == deed.item for _, item in self.model.entries)
        allowed = allowed and has_entry and (who in self.leads or not needs_lead)
        deed.source = uuid.uuid4().hex
        refusal, again = act(self.clients[who], *[action | {"key": deed.source}] * 2)
        assert (refusal is None, again) == (allowed, refusal), refusal
        if allowed:
            self.model.deeds.append(deed)
            self.undoable.append((who, deed.source, needs_lead))

    @initialize(who=leads, table=st.dictionaries(items, labels, min_size=1))
    def begin(self, who, table):
        self.first_table = table
        self.send(who, "first", set(ITEMS), table)
        listed = self.clients["lead"].get(f"{self.url('first')}/items").json["results"]
        self.ids = {each["name"]: each["id"] for each in listed}

    @rule(who=people, item=items, words=labels, whole=st.booleans(), ruling=st.booleans())
    def answer(self, who, item, words, whole, ruling):
        answers = [{"item": self.ids[item], "words": sorted(words)}]
        action = {"do": "label", "answers": answers, "replace": whole, "ruling": ruling}
        self.do(who, action, Deed("answer" if whole else "amend", who, item, words, ruling=ruling))

    @rule(who=leads, item=items, ruling=labels, vote=labels)
    def rule_and_then_vote(self, who, item, ruling, vote):
        self.answer(who, item, ruling, whole=True, ruling=True)
        self.answer(who, item, vote, whole=True, ruling=False)

    @rule(who=leads, item=items, words=labels)
    def answer_and_mark_gold(self, who, item, words):
        self.answer(who, item, words, whole=True, ruling=False)
        self.mark_gold_or_not(who, item)

    @rule(who=leads, item=items)
    def mark_gold_or_not(self, who, item):
        model, action = self.model, {"do": "gold", "item": self.ids[item]}
        if model.gold(item):
            return self.do(who, action | {"gold": False}, Deed("ungold", who, item))
        agreed, disputed = model.label(item) or (frozenset(), False)
        words = model.ruling(item) or model.vote(item, who) or (frozenset() if disputed else agreed)
        return self.do(who, action | {"gold": True}, Deed("gold", who, item, words), allowed=bool(words))

    @rule(who=leads, item=items)
    def withdraw_ruling(self, who, item):
        self.do(who, {"do": "withdraw_ruling", "item": self.ids[item]}, Deed("unrule", who, item))

    @precondition(lambda self: self.undoable)
    @rule(place=places)
    def undo(self, place):
        who, key, took_a_lead = self.undoable[-1 - place % len(self.undoable)]
        (refusal,) = act(self.clients[who], {"do": "undo", "key": key})
        assert (refusal is None) == (who in self.leads or not took_a_lead)
        if not refusal:
            self.model.take_back(key)

    @rule(item=items, words=st.sampled_from([frozenset(["keep"]), frozenset()]))
    def let_a_program_say(self, item, words):
        with self.home.db.write() as session:
            infer(session, self.project, "program", {int(self.ids[item]): words})
        self.model.deeds.append(Deed("infer", PROGRAM, item, words))

    @rule()
    def change_role(self):
        self.leads ^= {"lena"}
        with self.home.db.write() as session:
            set_member(session, self.project, "lena", "lead" if "lena" in self.leads else "scanner")

    @rule(who=leads, dataset=datasets, files=st.sets(items), table=st.dictionaries(items, labels))
    def send(self, who, dataset, files, table):
        model, who = self.model, who if who in self.leads else "lead"
        table = {
            item: words for item, words in table.items() if item in files or (dataset, item) in model.entries
        }
        if dataset in model.deleted or not (files or table):
            return
        remark = uuid.uuid4().hex
        rows = "".join(f"{item},{' '.join(words)},{remark}\n" for item, words in table.items())
        sent = {name: self.files[name] for name in sorted(files)}
        report = upload(
            self.clients[who], sent, rows and f"name,label,remark\n{rows}", f"{dataset}-{self.run}"
        )
        import_id = self.clients["lead"].get(f"{STREAKS_API}/imports?limit=1000").json["results"]
        import_id = max(import_id, key=lambda each: int(each["id"]))["id"]

        before = {item: full(model.vote(item, who)) for item in table}
        model.entries |= {(dataset, item) for item in files}
        model.uploads.append(Upload(import_id, dataset, set(files), dict.fromkeys(table, remark)))
        model.deeds += [Deed("import", who, item, words, import_id) for item, words in table.items()]
        self.made.add(dataset)
        if table:
            said = report.json["labels"]
            assert said["changed"] == sum(full(model.vote(item, who)) != before[item] for item in table)
            assert said["differing"] >= sum(
                not fits(words | model.vote(item, who)) for item, words in table.items()
            )

    @rule(who=leads)
    def send_the_first_again(self, who):
        self.send(who, "first", set(ITEMS), self.first_table)

    @precondition(lambda self: self.model.uploads)
    @rule(place=places)
    def withdraw(self, place):
        chosen = self.model.uploads[place % len(self.model.uploads)]
        response = self.clients["lead"].post(f"{STREAKS_API}/imports/{chosen.id}/withdraw")
        assert response.status_code == (404 if chosen.dataset in self.model.deleted else 200)
        if response.status_code == 200:
            self.model.withdraw(chosen)
            assert response.json["kept"] <= len(self.model.entries - self.model.given())

    @rule(dataset=datasets)
    def delete_or_restore(self, dataset):
        if dataset in self.made:
            lead, url = self.clients["lead"], self.url(dataset)
            response = lead.post(f"{url}/restore") if dataset in self.model.deleted else lead.delete(url)
            assert response.status_code < 300
            self.model.deleted ^= {dataset}

    @invariant()
    def everything_says_what_the_model_says(self):
        model, lead = self.model, self.clients["lead"]
        listed = [item for item in ITEMS if model.datasets(item)]
        agreed = {item: model.label(item) for item in listed if model.label(item)}
        for item in ITEMS:
            self.check_page(item, lead.get(f"{STREAKS_API}/items/{self.ids[item]}/details"))

        exported = read_rows(lead.get(f"{STREAKS_API}/labels.csv").text)
        assert [(row["name"], words_in(row)) for row in exported] == [(i, w) for i, (w, _) in agreed.items()]
        votes = read_rows(lead.get(f"{STREAKS_API}/votes.csv").text)
        found = [(row["name"], row["voter"], words_in(row), row["ruling"] == "1") for row in votes]
        assert len(found) == len(set(found))
        assert set(found) == {(item, *row) for item in agreed for row in model.vote_rows(item)}

        with self.home.db.read() as session:
            assert count_labelled(session, self.project) == len(agreed)
            assert count_disputes(session, self.project)[0] == sum(tied for _, tied in agreed.values())
            assert count_gold(session, self.project) == sum(bool(model.gold(item)) for item in listed)
        sizes = {each["name"]: each["size"] for each in lead.get(f"{STREAKS_API}/datasets").json["results"]}
        assert sizes == {
            f"{dataset}-{self.run}": sum(each == dataset for each, _ in model.entries)
            for dataset in self.made - model.deleted
        }
        trained = {str(each.id): each.words for each in gather(self.home, self.project, 0).labelled}
        assert trained == {self.ids[item]: words for item, (words, tied) in agreed.items() if not tied}

    def check_page(self, item, response):
        model = self.model
        if not model.datasets(item):
            assert response.status_code == 404
            return
        details, (words, disputed) = response.json, model.label(item) or ((), False)
        expected = {
            "words": sorted(words),
            "disputed": disputed,
            "ruled": bool(model.ruling(item)),
            "gold": bool(model.gold(item)),
            "mine": sorted(full(model.vote(item, "lead"))),
        }
        assert {name: details["tile"][name] for name in expected} == expected
        assert {place["dataset"] for place in details["places"]} == {
            f"{d}-{self.run}" for d in model.datasets(item)
        }
        assert details["meta"].get("remark") == model.remark(item)
        current = {
            (s["author"], frozenset(s["words"]), s["ruling"]) for s in details["history"] if s["current"]
        }
        assert current == model.vote_rows(item)


def test_the_page_the_exports_the_counts_and_training_follow_the_model(home, project, api):
    clients = {
        name: api(name, role) for name, role in {"lead": "lead", "lena": "lead", "ann": "scanner"}.items()
    }
    # Each run has its own files and datasets in one home, since making a home takes longer than a run.
    quick = settings(
        max_examples=14,
        stateful_step_count=20,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Team(home, project, clients), settings=quick)
