"""The optimiser that the image networks are trained with."""

from typing import Any

from skysieve_ml.backend import keras

Tensor = Any
ops = keras.ops


class Muon(keras.optimizers.AdamW):  # type: ignore[misc]
    """Orthogonalised momentum (Muon; Jordan et al. 2024) for convolution kernels, AdamW for the rest."""

    def __init__(self, *arguments: Any, precision: str = "float32", dense: bool = False, **settings: Any):
        """It orthogonalises in `precision`. With `dense`, it takes the kernels of dense layers too."""
        super().__init__(*arguments, **settings)
        self._precision, self._ranks = precision, (2, 4) if dense else (4,)

    def build(self, variables: list[Any]) -> None:
        if not self.built:
            super().build(variables)
            self._kernel_momentums = self.add_optimizer_variables(variables, "kernel_momentum")

    def update_step(self, gradient: Tensor, variable: Any, learning_rate: Tensor) -> None:
        if len(variable.shape) not in self._ranks:
            super().update_step(gradient, variable, learning_rate)
            return
        # Despite its underscore, this is the method that Keras's documentation of `Optimizer` tells
        # subclasses to use, and no public one finds a variable's place on every back end.
        momentum = self._kernel_momentums[self._get_variable_index(variable)]
        self.assign(momentum, 0.9 * momentum + gradient)
        x = ops.reshape(gradient + 0.9 * momentum, (-1, variable.shape[-1]))
        x /= ops.sqrt(ops.sum(ops.square(x))) + 1e-12
        x = ops.cast(x, self._precision)
        # The result is the same either way round, and far cheaper for a tall matrix.
        x = _orthogonal(x) if x.shape[0] >= x.shape[1] else ops.transpose(_orthogonal(ops.transpose(x)))
        # Scaled to the usual size of an AdamW update, so that one rate serves both.
        scale = 0.2 * max(x.shape) ** 0.5
        self.assign_sub(variable, learning_rate * scale * ops.reshape(ops.cast(x, "float32"), variable.shape))


def _orthogonal(x: Tensor) -> Tensor:
    """Newton-Schulz steps, which drive every singular value to about 1."""
    for _ in range(5):
        gram = ops.matmul(ops.transpose(x), x)
        x = 3.4445 * x + ops.matmul(x, -4.775 * gram + 2.0315 * ops.matmul(gram, gram))
    return x
