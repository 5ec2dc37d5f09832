"""A small context, with sentences that it supports and sentences that it does not."""

from helpers import word_guard

from uncertainty_guard.testing import ScriptedChatModel

ASKED = "How long do I have to return unworn items?"
MAIN = "Unworn items can be returned within 30 days of delivery."
REFUNDS = "Refunds take 5 business days."
LABEL = "The return label is in the parcel."
SHIPPING = "The customer pays for return shipping."
PASSAGES = [MAIN, REFUNDS, LABEL, SHIPPING]
INVENTED = "Members of Zorblat Club get a voucher worth 15 euros."
CHANGED = "Refunds take 19 business days."


def shop_guard(model, **settings):
    model = ScriptedChatModel(model) if isinstance(model, str) else model
    return word_guard(model, **{"context": lambda _: PASSAGES, "samples": 0, **settings})
