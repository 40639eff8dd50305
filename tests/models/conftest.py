import pytest

from spamnb import BernoulliNB, MultinomialNB


@pytest.fixture(params=[MultinomialNB, BernoulliNB], scope="session")
def kind(request):
    return request.param
