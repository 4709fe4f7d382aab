import re

import pytest
from cpu.heating import heating

import lanewise
from benchmarks.workloads import ALL_CASES, LANGUAGES, kernel_of


@pytest.fixture(scope="module")
def module():
    """All the CUDA sources as one, since each run of nvcc is slow."""
    sources = [case.source.read_text() for case in ALL_CASES.values()]
    undefined = (re.findall(r"#define (\w+)", source) for source in sources)
    endings = ("".join(f"#undef {name}\n" for name in names) for names in undefined)
    return lanewise.load(source="".join(map(str.__add__, sources, endings)))


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize("case", ALL_CASES.values(), ids=ALL_CASES)
def test_general_and_hot_code_match_the_reference(case, language, module):
    expected = case.reference(*case.arguments(case.small))
    launch = (module[case.entry] if language == "CUDA" else kernel_of(case, language))[
        case.grid(case.small), case.block
    ]
    with heating() as made:
        for _ in range(2):
            launch(*(arguments := case.arguments(case.small)))
            assert case.accepts(arguments, expected)
    assert len(made) == 1
