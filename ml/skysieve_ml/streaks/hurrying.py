"""A copy of a network that learns sooner on a processor, and whose weights still fit the original."""

from typing import Any

from skysieve_ml.backend import keras
from skysieve_ml.streaks.networks import Model, Tensor, layers

# The authors' 0.2 keeps little more than the last batch's statistics, which shifts every score at random.
_MOMENTUM = 0.9
# A residual block starts near the identity, so that a deep network first learns as a shallow one would.
_RESIDUAL_SCALE = 0.1


class _FusedNormalisation(keras.layers.BatchNormalization):  # type: ignore[misc]
    """Batch normalisation in one operation. Keras's takes a dozen, and two fifths of DenseNet121's time."""

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        import tensorflow  # not at the top, since another back end may be installed without it

        outputs, mean, variance = tensorflow.compat.v1.nn.fused_batch_norm(
            inputs,
            *(self.gamma, self.beta, self.moving_mean, self.moving_variance),
            epsilon=self.epsilon,
            is_training=bool(training),
            exponential_avg_factor=1 - self.momentum,
        )
        if training:
            self.moving_mean.assign(mean)
            self.moving_variance.assign(variance)
        return outputs


def hurried(model: Model) -> Model:
    """An untrained copy. It has no dropout, since a short schedule has no time to learn cutouts by heart."""
    residuals = {layer.input[-1].name for layer in model.layers if isinstance(layer, layers.Add)}
    can_fuse = keras.backend.backend() == "tensorflow"
    normalisation = _FusedNormalisation if can_fuse else layers.BatchNormalization

    def copy(layer: Any) -> Any:
        settings = layer.get_config()
        if isinstance(layer, layers.Dropout):
            settings["rate"] = 0
        if layer is model.layers[-1]:
            settings["kernel_initializer"] = "zeros"
        if not isinstance(layer, layers.BatchNormalization):
            return type(layer).from_config(settings)
        if layer.output.name in residuals:
            settings["gamma_initializer"] = keras.initializers.Constant(_RESIDUAL_SCALE)
        return normalisation.from_config(settings | {"momentum": _MOMENTUM})

    return keras.models.clone_model(model, clone_function=copy)
