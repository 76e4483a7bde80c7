from support.surface import actual, promised


def test_the_public_names_are_as_promised():
    module = "agenttrafficcop.integrations.crewai"
    assert actual(module) == promised(module)
