"""The options that put the encoder on a server."""

from __future__ import annotations

import argparse
import os
from typing import Any

from uncertainty_guard.core.errors import SettingsError


def add_encoder_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("an encoder on a server, in place of --similarity")
    group.add_argument("--encoder", metavar="MODEL", help="a litellm name, such as openai/NAME")
    group.add_argument("--encoder-url", metavar="URL", help="such as http://localhost:8081/v1")
    # Not the key itself, which every user of the machine could read in the list of processes.
    group.add_argument("--encoder-key-env", metavar="VARIABLE", help="the variable with its key")
    group.add_argument("--encoder-timeout", type=float, metavar="SECONDS", help="(default: 10)")


def chosen_similarity(options: argparse.Namespace) -> Any:
    """What a guard's `similarity` takes."""
    variable = options.encoder_key_env
    given = {
        "api_base": options.encoder_url,
        "api_key": None if variable is None else os.environ.get(variable, ""),
        "timeout": options.encoder_timeout,
    }
    params = {name: value for name, value in given.items() if value is not None}
    if options.encoder is None:
        if params:
            raise SettingsError("Name the server's model too, as in --encoder openai/NAME.")
        return options.similarity
    if options.similarity != "default":
        raise SettingsError("Give --encoder or --similarity, not both.")
    if params.get("api_key") == "":
        # The name is not repeated, since the likely slip is to give the key in its place.
        raise SettingsError("--encoder-key-env takes the name of a variable that is set.")

    from uncertainty_guard.integrations.remote_embeddings import RemoteEmbeddings

    return RemoteEmbeddings(options.encoder, **params)
