"""What a team's acts should come to, worked out in the plainest way from a list of them."""

from dataclasses import dataclass, field

from skysieve.streaks.questions import STREAKS

full, fits = STREAKS.closure, STREAKS.consistent


@dataclass
class Deed:
    # "answer", "amend", "import", "infer", "gold", "ungold" or "unrule"
    kind: str
    who: str
    item: str
    words: frozenset = frozenset()
    # The submission's key or the import's id, by which it is taken back.
    source: str = ""
    ruling: bool = False


@dataclass
class Upload:
    id: str
    dataset: str
    files: set
    # Item -> its cell in the table's column of remarks.
    remarks: dict


def amended(old, new):
    return new | {word for word in old if fits(new | {word})}


@dataclass
class Model:
    # Only those that stand. Taking one back removes it, as if it had never been made.
    deeds: list = field(default_factory=list)
    uploads: list = field(default_factory=list)
    # As (dataset, item).
    entries: set = field(default_factory=set)
    deleted: set = field(default_factory=set)

    def take_back(self, source):
        self.deeds = [deed for deed in self.deeds if deed.source != source]

    def withdraw(self, upload):
        concerned = upload.files | {deed.item for deed in self.deeds if deed.source == upload.id}
        self.take_back(upload.id)
        self.uploads.remove(upload)
        for dataset, item in sorted(
            self.entries - self.given(), key=lambda entry: entry[0] != upload.dataset
        ):
            needed = (self.people(item) or self.rulings(item)) and not self.datasets(item) - {dataset}
            if item in concerned and not needed:
                self.entries.remove((dataset, item))

    def given(self):
        """The entries that some upload still stands behind."""
        return {(each.dataset, item) for each in self.uploads for item in each.files}

    def datasets(self, item):
        return {dataset for dataset, each in self.entries if each == item} - self.deleted

    def remark(self, item):
        return next((each.remarks[item] for each in reversed(self.uploads) if item in each.remarks), None)

    def on(self, item, *kinds, who=None):
        return [d for d in self.deeds if d.item == item and d.kind in kinds and who in (None, d.who)]

    def vote(self, item, who):
        words = answered = frozenset()
        whole = False
        for deed in self.on(item, "answer", "amend", "import", "infer", who=who):
            if deed.kind in ("answer", "infer"):
                words, answered, whole = deed.words, deed.words, True
            elif deed.kind == "amend":
                words, answered = amended(words, deed.words), amended(answered, deed.words)
            elif not whole and fits(answered | deed.words):
                words = amended(words, deed.words)
        return words

    def votes(self, item, *kinds):
        votes = {deed.who: self.vote(item, deed.who) for deed in self.on(item, *kinds)}
        return {who: words for who, words in votes.items() if words}

    def people(self, item):
        return self.votes(item, "answer", "amend", "import")

    def gold(self, item):
        marks = self.on(item, "gold", "ungold", "unrule")
        return marks[-1] if marks and marks[-1].kind == "gold" else None

    def explicit_rulings(self, item):
        """By lead, with the newest last."""
        rulings = {}
        for deed in self.on(item, "answer", "amend", "unrule"):
            if deed.kind == "unrule":
                rulings = {}
            elif deed.ruling:
                earlier = rulings.pop(deed.who, frozenset())
                rulings[deed.who] = amended(earlier, deed.words) if deed.kind == "amend" else deed.words
        return rulings

    def rulings(self, item):
        gold = self.gold(item)
        return self.explicit_rulings(item) or ({gold.who: gold.words} if gold else {})

    def ruling(self, item):
        return [frozenset(), *self.rulings(item).values()][-1]

    def label(self, item):
        """The agreed words and whether they are in dispute, or None."""
        ruling, people = self.ruling(item), self.people(item)
        votes = people if people or ruling else self.votes(item, "infer")
        if not votes and not ruling:
            return None
        words, disputed = STREAKS.agree(list(votes.values()), ruling)
        answered = STREAKS.agree(list(self.votes(item, "answer", "amend").values()), ruling).words
        return (words, disputed) if fits(words | answered) else (words & answered, True)

    def vote_rows(self, item):
        """As (voter, words, is a ruling)."""
        votes, rulings = self.people(item) | self.votes(item, "infer"), self.rulings(item)
        plain = {(who, full(words), False) for who, words in votes.items()}
        ruled = {(who, full(words), True) for who, words in rulings.items()}
        return ruled | (plain - {(who, words, False) for who, words, _ in ruled})
