"""Reading the ninja file that torch writes."""

import os
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchweld.frontends.setup_py.driver import ninja_file

WORDS = st.text("aé -=:'\"\\#", min_size=1, max_size=8)
PATHS = st.text("aé /-", max_size=8).map(lambda text: f"/{text}x")


@pytest.mark.skipif(os.name == "nt", reason="torch quotes for a shell only on Linux")
@given(st.lists(WORDS, max_size=4), PATHS, PATHS)
def test_a_command_has_the_words_that_torch_was_given(flags, source, output):
    text = (
        f"cxx = c++\ncflags = {shlex.join(flags)}\npost = -O1\n\n"
        "rule compile\n  command = $cxx $cflags -c $in -o $out ${post}\n  deps = gcc\n\n"
        f"build {output.replace(' ', '$ ')}: compile {source.replace(' ', '$ ')}\n  post = -O2\n"
    )
    expected = ["c++", *flags, "-c", source, "-o", output, "-O2"]
    assert [*ninja_file.commands(text)] == [(output, source, expected)]
