"""The ways to train a streak ensemble, named without importing Keras."""

RECIPES = ("fast", "paper")
# The paper's groups of networks: one for each question, and `os`, which gives the verdict in one shot.
FAMILIES = ("rb", "sl", "kd", "os")

# The two files of each model that the paper's authors published.
ARCHITECTURE_SUFFIX, WEIGHTS_SUFFIX = ".architecture.json", ".weights.h5"
