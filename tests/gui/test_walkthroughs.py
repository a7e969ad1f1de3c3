import pytest
from walkthroughs import DOCS, WALKTHROUGHS, Reader


@pytest.mark.parametrize("page", sorted(path.stem for path in DOCS.glob("walkthroughs/*.md")))
def test_a_walkthrough_does_what_its_page_says(user, page):
    WALKTHROUGHS[page](reader := Reader(user, page))
    assert not reader.left
