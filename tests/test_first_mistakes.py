"""What a newcomer gets wrong, and what the commands then say."""

import pytest

from tests.support import gate, otel, output


@pytest.mark.parametrize("flag", ["--webhook", "--endpoint"])
def test_the_demo_refuses_a_destination_from_a_variable_that_is_not_set(flag):
    done = otel("demo", flag, "")
    assert done.returncode == 2
    assert done.stderr == f"{flag} is empty, perhaps from a variable that is not set. Give it a URL.\n"


def test_export_goes_on_without_an_empty_webhook_and_says_so():
    done = otel("export", output("killed-budget"), "--webhook", "")
    assert done.returncode == 0
    assert "--webhook is empty, perhaps from a variable that is not set, so it is left out." in done.stderr
