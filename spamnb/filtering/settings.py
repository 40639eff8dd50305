"""The settings that are kept with a model."""

from spamnb.errors import InputError
from spamnb.filtering import thresholds
from spamnb.filtering.kinds import KINDS
from spamnb.filtering.update import PersonalUpdate, SharedUpdate


def check_settings(model: str | None, false_positive_rate: float | None) -> None:
    if model is not None and model not in KINDS:
        raise InputError(f"the model is {' or '.join(KINDS)}, not {model!r}")
    if false_positive_rate is not None and not 0 < false_positive_rate <= 0.1:
        raise InputError("the false-positive rate is a fraction above 0 and at most 0.1")


def change_settings(
    update: SharedUpdate, model: str | None, false_positive_rate: float | None
) -> None:
    before = update.state
    update.state = before._replace(
        model=model or before.model,
        false_positive_rate=false_positive_rate or before.false_positive_rate,
    )
    if update.state == before:
        return
    if update.state.model != before.model:
        update.recount()
    thresholds.tune(update)
    for name in update.ledger.users():
        with PersonalUpdate(update, name) as personal:
            thresholds.tune(personal)
