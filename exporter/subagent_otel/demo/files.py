"""The Docker stack's files and the recorded session, for a user who has no clone."""

import os
import shutil
from importlib.metadata import distribution

from subagent_otel.demo import RUN
from subagent_otel.errors import Problem


def write_into(folder: str) -> None:
    stack = distribution("subagent-otel").locate_file("subagent_otel_stack")
    try:
        shutil.copytree(str(stack), folder)
        shutil.copytree(os.path.dirname(RUN), os.path.join(folder, "review"))
    except FileExistsError:
        raise Problem(f"{folder} is there already, and was left as it was. Name a new folder.") from None
    except OSError as error:
        raise Problem(f"{folder} cannot be made: {error.strerror or error}. Name a new folder.") from None
