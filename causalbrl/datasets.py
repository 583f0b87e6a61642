"""Published count tables."""

from itertools import product

import pandas as pd

# (induction arm, remission, re-randomised, second arm): (alive at one year, patients)
_CALGB_8923 = {
    (1, 0, 0, "none"): (13, 94),
    (1, 1, 0, "none"): (7, 20),
    (1, 1, 1, "arm 0"): (28, 42),
    (1, 1, 1, "arm 1"): (28, 37),
    (2, 0, 0, "none"): (15, 89),
    (2, 1, 0, "none"): (7, 16),
    (2, 1, 1, "arm 0"): (31, 45),
    (2, 1, 1, "arm 1"): (35, 45),
}


def calgb8923() -> pd.DataFrame:
    """Survival at one year in CALGB 8923, a two-stage trial in acute myeloid leukaemia.

    Patients were randomised to an `induction` arm, 1 or 2. Some of those in `remission` were
    `rerandomized` to a `second` arm, "arm 0" or "arm 1"; the rest have "none". Who was
    re-randomised was not left to chance. `n` counts the patients.

    The trial is that of Stone et al., Blood 98(3):548, 2001, and the counts are tallied from the R
    package mets, which does not say which code is which drug.

    >>> int(cb.datasets.calgb8923()["n"].sum())
    388
    """
    rows = [
        (*history, alive, survivors if alive else patients - survivors)
        for history, (survivors, patients) in _CALGB_8923.items()
        for alive in (0, 1)
    ]
    columns = ["induction", "remission", "rerandomized", "second", "alive", "n"]
    return pd.DataFrame(rows, columns=columns)


def vitamin_a() -> pd.DataFrame:
    """Children `assigned` vitamin A by village, who `received` it or not, and `survived`.

    The counts are those of Sommer and Zeger (1991), as used by Balke and Pearl (1997).

    >>> int(cb.datasets.vitamin_a()["n"].sum())
    23682
    """
    return _binary(["assigned", "received", "survived"], [74, 11514, 0, 0, 34, 2385, 12, 9663])


def cholestyramine() -> pd.DataFrame:
    """Men `assigned` cholestyramine, who `received` it or not, and whose cholesterol `improved`.

    The trial is that analysed by Efron and Feldman (1991), with dose and response made binary.

    >>> int(cb.datasets.cholestyramine()["n"].sum())
    337
    """
    return _binary(["assigned", "received", "improved"], [158, 14, 0, 0, 52, 12, 23, 78])


def tian_pearl() -> tuple[pd.DataFrame, pd.DataFrame]:
    """The made-up survey and trial of a `drug` and `death`, from Tian and Pearl (2000).

    >>> survey, trial = cb.datasets.tian_pearl()
    >>> int(survey["n"].sum()), int(trial["n"].sum())
    (2000, 2000)
    """
    names = ["drug", "death"]
    return _binary(names, [972, 28, 998, 2]), _binary(names, [986, 14, 984, 16])


def _binary(names: list[str], counts: list[int]) -> pd.DataFrame:
    return pd.DataFrame(list(product((0, 1), repeat=len(names))), columns=names).assign(n=counts)
