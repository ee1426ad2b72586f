"""The one question that is asked of an orbit."""

from skysieve.projects.taxonomy import Choice, Taxonomy

HAZARD = Taxonomy(
    questions={"hazard": ("impactor", "benign")},
    choices=(
        Choice(
            key="i",
            title="Potential impactor",
            words=("impactor",),
            hint="Its MOID, or a closest approach, is 0.05 au or less. This is not a prediction of impact.",
        ),
        Choice(key="b", title="Benign", words=("benign",), hint="Its MOID and approaches are over 0.05 au."),
    ),
)

# A made-up orbit for each answer, which templates/orbits/rule.html describes.
_HEADER = b"designation,a,e,i,om,w,ma,epoch,H,data_arc\n"
EXAMPLES = {
    "impactor": _HEADER + b"An impactor,1.450000,0.400000,6.00000,40.0000,55.0000,10.0000,2461200.5,20.5,40",
    "benign": _HEADER + b"A benign orbit,2.100000,0.400000,12.0000,40.0000,55.0000,10.0000,2461200.5,18,900",
}
