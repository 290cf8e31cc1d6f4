"""Label cleaning: many spellings to one level, without merging levels that really differ."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

PLACEHOLDERS = frozenset(
    {"", "?", "??", "-", "--", "---", ".", "–", "—", "n/a", "n.a.", "nan", "nat", "<na>", "\\n", "unknown", "missing"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "(blank)", "(null)", "null"}
)
# Namibia's country code and a meal plan, but also how programs write a missing value.
MAYBE_LABELS = frozenset({"na", "none", "nil"})
BLANKS = PLACEHOLDERS | MAYBE_LABELS
_TRUTH = dict.fromkeys(["1", "true", "yes", "t", "y"], 1) | dict.fromkeys(["0", "false", "no", "f", "n"], 0)
_SHORT_LABEL = 3
_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}$")
_SIGNS = re.compile(r"[<>=≤≥+-]+(?=\d)|(?<=\d)[.,/:](?=\d)|(?<=\d)[+-]$|\++$")


def tidy(text: object) -> str:
    """A label without differences of case, spacing, Unicode form or a trailing `.0`.

    >>> tidy("  ＢＬＵＥ "), tidy(184.0)
    ('blue', '184')
    """
    plain = " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split())
    whole = _WHOLE.match(plain)
    return whole[1] if whole else plain


def skeleton(label: str) -> str:
    """A tidy label's letters and digits, with the signs that belong to its numbers.

    >>> skeleton("b#lue"), skeleton("< 1.5 years"), skeleton("007")
    ('blue', '<1.5years', '7')
    """
    kept = label = label.replace(" ", "")
    if not label.isalnum():
        signs = {at for sign in _SIGNS.finditer(label) for at in range(*sign.span())}
        kept = "".join(char for at, char in enumerate(label) if at in signs or unicodedata.category(char)[0] in "LMN")
    return (kept.lstrip("0") or "0") if kept.isdigit() else kept or label


def yes_or_no(texts: Iterable[str]) -> dict[str, int]:
    """1 or 0 for each of a column's texts, if they are spellings of yes and no. Otherwise it is empty.

    F beside T is false, but beside N it is something else.

    >>> yes_or_no(["Yes", "0", "N"]), yes_or_no(["F", "N"]), yes_or_no(["yes", "no", "maybe"])
    ({'Yes': 1, '0': 0, 'N': 0}, {}, {})
    """
    labels = {}
    for text in texts:
        if (label := tidy(text)) not in BLANKS:
            labels[text] = skeleton(label)
            if labels[text] not in _TRUTH:
                return {}
    letters = set(labels.values()) & set("tfyn")
    paired = letters <= set("tf") or letters <= set("yn") or len(letters) == 4
    return {text: _TRUTH[label] for text, label in labels.items()} if paired else {}


def factorize(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the distinct texts, so that work is done once a text. Missing is the empty text."""
    codes, distinct = pd.factorize(values)
    return np.where(codes < 0, len(distinct), codes), [*map(str, distinct.tolist()), ""]


def _stands_apart(label: str, rows: int, rows_alike: int) -> bool:
    """`C#` beside `C` and `007` beside `7` are levels of their own; `blue#` and a rare `prt#` are slips."""
    core = skeleton(label)
    if label.isdigit() or (label in (core + "-", core + "#") and len(core) <= 2 and rows >= 0.02 * rows_alike):
        return True
    at_an_end = core in label.replace(" ", "") and len(core) <= _SHORT_LABEL
    return at_an_end and rows >= max(5, 0.02 * rows_alike)


@dataclass
class Vocabulary:
    """The levels of one column, most frequent first, and the spellings that lead to each."""

    levels: list[str] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    spellings: dict[str, int] = field(default_factory=dict)
    skeletons: dict[str, int] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)

    MISSING = -1
    UNSEEN = -2

    @classmethod
    def learn(cls, values: pd.Series, aliases: Mapping[str, str] | None = None) -> "Vocabulary":
        """Group the spellings of a training column into levels.

        >>> Vocabulary.learn(pd.Series(["Blue", "Blue", " BLUE ", "b#lue", "Red", "?"])).levels
        ['Blue', 'Red']
        """
        learned = cls(aliases={tidy(old): new for old, new in (aliases or {}).items()})
        codes, texts = factorize(values)
        rows: dict[str, int] = defaultdict(int)
        shown: dict[str, str] = {}
        counted = zip(np.bincount(codes, minlength=len(texts)).tolist(), texts, strict=True)
        for count, typed in sorted(counted, key=lambda pair: (-pair[0], pair[1])):
            text = learned._renamed(typed)
            if (label := tidy(text)) not in PLACEHOLDERS:
                rows[label] += count
                shown.setdefault(label, label if label.isdigit() else " ".join(text.split()))
        alike: dict[str | int, list[str]] = defaultdict(list)
        truths = yes_or_no(rows)
        for label in sorted(rows, key=lambda label: (-rows[label], len(label), label)):
            alike[truths.get(label, skeleton(label))].append(label)
        members: dict[str, list[str]] = defaultdict(list)
        for labels in alike.values():
            total = sum(rows[label] for label in labels)
            for label in labels:
                apart = label not in truths and _stands_apart(label, rows[label], total)
                members[label if apart else labels[0]].append(label)
        sizes = {head: sum(rows[label] for label in labels) for head, labels in members.items()}
        for level, head in enumerate(sorted(members, key=lambda head: (-sizes[head], head))):
            learned.levels.append(shown[head])
            learned.counts.append(sizes[head])
            learned.spellings.update(dict.fromkeys(members[head], level))
            learned.skeletons.setdefault(skeleton(head), level)
        return learned

    def _renamed(self, text: str) -> str:
        if not self.aliases:
            return text
        label = tidy(text)
        return self.aliases.get(label, self.aliases.get(skeleton(label), text))

    def _code(self, text: str) -> int:
        label = tidy(self._renamed(text))
        if label in self.spellings:
            return self.spellings[label]
        if label in PLACEHOLDERS or label in MAYBE_LABELS:
            return self.MISSING
        core = skeleton(label)
        if len(core) == 1 and label in (core + "-", core + "#"):  # A new grade or language, not a slip.
            return self.UNSEEN
        if core in _TRUTH and core not in self.skeletons and (truths := yes_or_no([*self.levels, label])):
            return next((n for n, level in enumerate(self.levels) if truths.get(level) == truths[label]), self.UNSEEN)
        return self.skeletons.get(core, self.UNSEEN)

    def encode(self, values: pd.Series) -> np.ndarray:
        """Each row's level number, or `MISSING` or `UNSEEN`."""
        codes, texts = factorize(values)
        return np.array([self._code(text) for text in texts], dtype=np.int32)[codes]

    def keys(self, values: pd.Series) -> np.ndarray:
        """A hash of each row's cleaned label that is the same in any column and any batch. Missing is 0."""
        codes, texts = factorize(values)
        names = [
            skeleton(tidy(text)) if code == self.UNSEEN else "" if code == self.MISSING else self._key(code)
            for text, code in zip(texts, map(self._code, texts), strict=True)
        ]
        labels = np.array(names, dtype=object)
        return np.where(labels == "", np.uint64(0), pd.util.hash_array(labels))[codes]

    def _key(self, level: int) -> str:
        label = tidy(self.levels[level])
        return skeleton(label) if self.skeletons[skeleton(label)] == level else label

    def unseen(self, values: pd.Series) -> "Vocabulary":
        """The levels among these values that this vocabulary lacks."""
        return Vocabulary.learn(values[self.encode(values) == self.UNSEEN], self.aliases)

    def clean(self, values: pd.Series) -> pd.Series:
        """Each row's level by name. Unseen labels keep a name of their own, cleaned among themselves."""
        codes, levels = self.encode(values), self.levels
        if (unseen := codes == self.UNSEEN).any():
            new = Vocabulary.learn(values[unseen], self.aliases)
            codes[unseen] = new.encode(values[unseen]) + len(levels)
            levels = levels + new.levels
        return pd.Series(
            pd.Categorical.from_codes(codes, pd.Index(levels, dtype="str")), values.index, name=values.name
        )


def cleaned(values: pd.Series, aliases: Mapping[str, str] | None = None) -> pd.Series:
    """A column's labels, cleaned by its own vocabulary."""
    return Vocabulary.learn(values, aliases).clean(values)


def matches(values: pd.Series, wanted: list[str]) -> np.ndarray:
    """Which rows hold one of the wanted labels, however they are spelled."""
    codes, texts = factorize(values)
    truths = yes_or_no(texts)
    said = {yes_or_no([*truths, label]).get(label) for label in wanted} if truths else set()
    keys = {tidy(label) for label in wanted}
    loose = {skeleton(key) for key in keys if key.isdigit() or len(skeleton(key)) > _SHORT_LABEL}
    found = [truths.get(text, -1) in said or tidy(text) in keys or skeleton(tidy(text)) in loose for text in texts]
    return np.array(found)[codes]


def entity_keys(values: pd.Series) -> pd.Series:
    """Ids made comparable: `184.0` is `184`, and a placeholder is missing. Only an email address ignores case."""
    keys = values.astype("str").str.strip().str.replace(r"^(\d+)\.0+$", r"\1", regex=True)
    lower = keys.str.lower()
    return keys.mask(keys.str.contains(r".@.+\.."), lower).mask(lower.isin(BLANKS))
