"""What format 2 stores besides scores goes on working: rules, votes, progress and estimators."""

import gzip
import json
from pathlib import Path
from unittest.mock import patch

import pytest
from numpy.testing import assert_allclose

import spamnb
from spamnb import SpamFilter, Tokenizer
from spamnb.sources.stores import open_store
from spamnb.syncing import runner

FOLDER = Path(__file__).parent / "2"
EXPECTED = json.loads((FOLDER / "expected.json").read_bytes())
ESTIMATORS = json.loads((FOLDER / "estimators" / "expected.json").read_bytes())


@pytest.fixture(params=["model", "dump"])
def opened(request, tmp_path):
    def open_in(folder):
        db = tmp_path / "model.db"
        if request.param == "model":
            db.write_bytes(gzip.decompress((folder / "model.db.gz").read_bytes()))
        else:
            with SpamFilter(db) as empty, open(folder / "model.dump.gz", "rb") as dump:
                empty.restore(dump)
        return SpamFilter(db)

    return open_in


@pytest.fixture
def stored(opened):
    with opened(FOLDER) as spam_filter:
        yield spam_filter


def test_an_original_still_shields_its_senders_mail(opened):
    mail = json.loads((FOLDER / "originals" / "expected.json").read_bytes())
    with opened(FOLDER / "originals") as spam_filter:
        assert [spam_filter.classify(each.encode()).label for each in mail.values()] == list(mail)
        assert spam_filter.explain(mail["ham"].encode()).groups["taught"] < 0


def test_the_rules_are_listed(stored):
    assert (stored.allowed(), stored.blocked()) == (EXPECTED["allowed"], EXPECTED["blocked"])


def test_stored_votes_count_with_a_new_one(stored):
    vote = EXPECTED["missing_vote"]
    stored.for_user(vote["user"]).learn(vote["message"].encode(), vote["label"])
    assert stored.stats()["agreed_lessons"] == EXPECTED["stats"]["agreed_lessons"] + 1


def test_sync_goes_on_where_it_stopped(stored, tmp_path):
    maildir, root = EXPECTED["maildir"], tmp_path.resolve() / "Maildir"
    for name, content in maildir["files"].items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content, encoding="utf-8")
    for keywords in list(root.rglob("dovecot-keywords")):
        keywords.with_name("cur").mkdir(exist_ok=True)
    for name in maildir["sources"]:
        stored.save_bookmarks(name.replace(maildir["path"], str(root)), stored.bookmarks(name))

    source = open_store(str(root))
    with patch.object(source, "read", wraps=source.read) as read:
        outcome = runner.sync(stored, source, runner.Options())
    assert not outcome.problems
    assert not any(call.args[0] for call in read.call_args_list)

    for path in list(root.glob(".Junk/cur/*")):
        assert stored.learned_as(path.read_bytes()) == "spam"
        path.rename(root / "cur" / path.name)
    runner.sync(stored, open_store(str(root)), runner.Options())
    assert [stored.learned_as(path.read_bytes()) for path in root.glob("cur/*")] == ["ham"] * 3


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_saved_estimator_predicts_as_it_did(name):
    case = ESTIMATORS[name]
    estimator = getattr(spamnb, case["class"]).load(FOLDER / "estimators" / name)
    rows = Tokenizer().transform(case["texts"]) if "texts" in case else case["rows"]
    assert estimator.predict(rows).tolist() == case["labels"]
    assert_allclose(estimator.predict_joint_log_proba(rows), case["scores"])
