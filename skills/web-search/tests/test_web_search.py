from web_search import web_search


def test_says_when_the_network_is_off():
    try:
        said = str(web_search("anything"))
    except RuntimeError as error:
        said = str(error)
    assert "the network is off" in said
