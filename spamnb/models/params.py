"""scikit-learn's parameter protocol, without importing scikit-learn."""

from typing import Any, Self


class Parameters:
    """For classes whose `__init__` only stores each argument under the argument's own name."""

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        import inspect  # Slow to import, and filtering mail never gets here.

        parameters = inspect.signature(cls).parameters
        return {name: parameter.default for name, parameter in parameters.items()}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments. None has parameters of its own, so `deep` has no effect."""
        return {name: getattr(self, name) for name in self._defaults()}

    def set_params(self, **params: Any) -> Self:
        """Change constructor arguments. If any name is unknown, change none."""
        known = self._defaults()
        if unknown := sorted(params.keys() - known):
            raise ValueError(
                f"Invalid parameter {unknown[0]!r} for {type(self).__name__}. "
                f"Valid parameters are: {sorted(known)}."
            )
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        defaults = self._defaults()
        changed = (
            f"{name}={value!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(defaults[name])
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        """Neutral tags for a subclass to amend. Only scikit-learn calls this."""
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))
