"""Where a session ran: the service, the repository and the pipeline."""

import re
from collections.abc import Mapping

from subagent_otel.frozen import Frozen
from subagent_otel.model import Prompt, Provenance, SharedRemainder
from subagent_otel.telemetry import names
from subagent_otel.text import pairs, without_credentials

_FIELDS = {
    names.REPOSITORY_URL: "repository_url",
    names.OWNER: "owner",
    names.REPOSITORY: "repository",
    names.BRANCH: "branch",
    names.REVISION: "revision",
    names.BASE: "base",
    names.CHANGE: "change",
    names.PIPELINE: "pipeline",
    names.PIPELINE_RUN: "pipeline_run",
    names.PIPELINE_URL: "pipeline_url",
    names.TASK: "job",
}


class Origin(Frozen):
    """What the environment and the settings say. It wins over what a session says, but not over what was stored."""

    given: Mapping[str, str]

    @staticmethod
    def of(environ: Mapping[str, str], service: str, attributes: Mapping[str, str]) -> "Origin":
        standard = pairs(environ.get("OTEL_RESOURCE_ATTRIBUTES", ""))
        found = {**_github(environ), **_gitlab(environ), **attributes, **standard}
        found[names.SERVICE] = service or found.get(names.SERVICE, "claude-code")
        return Origin({_whole(key): _whole(without_credentials(value)) for key, value in found.items() if value})

    def resource(self, prompt: Prompt | SharedRemainder) -> dict[str, str]:
        known = {names.VERSION: prompt.version, names.BRANCH: prompt.branch}
        if prompt.provenance:
            known |= {key: value for key, value in self.given.items() if not key.startswith(("vcs.", "cicd."))}
            known |= _attributes(prompt.provenance)
        elif names.REPOSITORY in self.given:
            known |= self.given
        else:
            known |= {**_attributes(Provenance.of_checkout(prompt.cwd)), **self.given}
        return {key: value for key, value in sorted(known.items()) if value}

    def provenance(self, prompt: Prompt) -> Provenance:
        """What to store, so that its resource is the same wherever it is exported."""
        resource = self.resource(prompt)
        return Provenance(**{field: resource.get(name, "") for name, field in _FIELDS.items()})


def _whole(text: str) -> str:
    """The environment's stray bytes arrive as lone surrogates, which protobuf cannot encode."""
    return text.encode(errors="replace").decode()


def _repository(url: str, path: str) -> dict[str, str]:
    owner, _, name = path.rpartition("/")
    return {names.REPOSITORY_URL: url, names.OWNER: owner, names.REPOSITORY: name}


def _github(environ: Mapping[str, str]) -> dict[str, str]:
    if environ.get("GITHUB_ACTIONS") != "true":
        return {}

    def get(name: str) -> str:
        return environ.get(f"GITHUB_{name}", "")

    url = run_url = ""
    if get("SERVER_URL") and get("REPOSITORY"):
        url = f"{get('SERVER_URL')}/{get('REPOSITORY')}"
    if url and get("RUN_ID"):
        run_url = f"{url}/actions/runs/{get('RUN_ID')}"
    change = re.match(r"refs/pull/(\d+)/", get("REF"))
    return _repository(url, get("REPOSITORY")) | {
        names.BRANCH: get("HEAD_REF") or get("REF_NAME"),
        names.REVISION: get("SHA"),
        names.BASE: get("BASE_REF"),
        names.CHANGE: change[1] if change else "",
        names.PIPELINE: get("WORKFLOW"),
        names.PIPELINE_RUN: get("RUN_ID"),
        names.PIPELINE_URL: run_url,
        names.TASK: get("JOB"),
    }


def _gitlab(environ: Mapping[str, str]) -> dict[str, str]:
    if environ.get("GITLAB_CI") != "true":
        return {}

    def get(name: str) -> str:
        return environ.get(f"CI_{name}", "")

    return _repository(get("PROJECT_URL"), get("PROJECT_PATH")) | {
        names.BRANCH: get("MERGE_REQUEST_SOURCE_BRANCH_NAME") or get("COMMIT_REF_NAME"),
        names.REVISION: get("COMMIT_SHA"),
        names.BASE: get("MERGE_REQUEST_TARGET_BRANCH_NAME"),
        names.CHANGE: get("MERGE_REQUEST_IID"),
        names.PIPELINE: get("PIPELINE_NAME") or get("PROJECT_PATH"),
        names.PIPELINE_RUN: get("PIPELINE_ID"),
        names.PIPELINE_URL: get("PIPELINE_URL"),
        names.TASK: get("JOB_NAME"),
    }


def _attributes(provenance: Provenance) -> dict[str, str]:
    return {name: value for name, field in _FIELDS.items() if (value := getattr(provenance, field))}
