"""The three questions of DeepStreaks, and the keys that answer them."""

from skysieve.projects.taxonomy import Choice, Reason, Taxonomy

STREAKS = Taxonomy(
    questions={"rb": ("real", "bogus"), "sl": ("short", "long"), "kd": ("keep", "ditch")},
    implies={"keep": ("real", "short"), "long": ("real", "ditch"), "short": ("real",), "bogus": ("ditch",)},
    choices=(
        Choice(
            key="k",
            title="Fast-moving object",
            words=("real", "short", "keep"),
            hint="A straight streak, as wide and as soft as a star, that ends inside the frame.",
            example="asteroid",
        ),
        Choice(
            key="d",
            title="Cosmic ray or short artefact",
            words=("real", "short", "ditch"),
            hint="Short, but sharper and thinner than a star, and often bent or lumpy.",
            example="cosmic_ray",
        ),
        Choice(
            key="l",
            title="Trail that leaves the frame",
            words=("real", "long", "ditch"),
            hint="It runs out of the full frame. Ending at a detector edge or a mask does not count.",
            example="satellite",
        ),
        Choice(
            key="b",
            title="No streak",
            words=("bogus", "ditch"),
            hint="Noise, a star, a bad column, or one of the kinds below.",
            example="point_source",
            reasons=(
                Reason(key="1", name="bad_subtraction", title="Bad subtraction", hint="Black beside white."),
                Reason(key="2", name="ghost", title="Ghost", hint="An arc, ring or fringe of stray light."),
                Reason(key="3", name="dementor", title="Dementor", hint="A diffuse wisp or smear."),
                Reason(key="4", name="masked_star", title="Masked star", hint="A flat patch, with spikes."),
            ),
        ),
    ),
)
