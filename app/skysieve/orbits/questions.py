"""The one question that is asked of an orbit."""

from skysieve.projects.taxonomy import Choice, Taxonomy

HAZARD = Taxonomy(
    questions={"hazard": ("impactor", "benign")},
    choices=(
        Choice(
            key="i",
            title="Potential impactor",
            words=("impactor",),
            hint="Its orbit meets or nearly meets the Earth's. This is not a prediction of impact.",
        ),
        Choice(key="b", title="Benign", words=("benign",), hint="Its orbit keeps clear of the Earth's."),
    ),
)
