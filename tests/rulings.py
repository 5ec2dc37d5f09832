"""Scripted judges, which answer the product's real requests."""

import json


def read_request(text):
    """The sources, and the text of each claim that is asked about, by its number."""
    lines = list(map(json.loads, text.split("\n")))
    claims = {line["claim"]: line["text"] for line in lines if "claim" in line}
    return [one for one in lines if "source" in one], {n: claims[n] for n in lines[-1]["rule_on"]}


def ruling(usual="supported 2 S1", **by_word):
    """For a scripted model or the loopback server. A word of a claim picks its line."""

    def reply(request):
        text = request["messages"][-1]["content"] if isinstance(request, dict) else request[-1].text
        return "\n".join(
            f"{number} {next((line for word, line in by_word.items() if word in claim), usual)}"
            for number, claim in read_request(text)[1].items()
        )

    return reply


def judge(*replies, name="judge", **by_word):
    from uncertainty_guard.testing import ScriptedChatModel

    return ScriptedChatModel("unused", rulings=replies or [ruling(**by_word)], model_name=name)


def doubting(*words):
    """A function that judges."""
    return lambda case, claims: [0.9 if any(w in one for w in words) else 0.02 for one in claims]
