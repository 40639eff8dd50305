import bz2
import gzip
import json
import lzma
import tracemalloc

import pytest

from spamnb.cli.sources import read_all
from spamnb.errors import InputError
from tests.support import corpus, run_spamnb

HAM, SPAM = "see you at the station", "Win £100 now, call us"
ROWS = [("ham", HAM), ("spam", SPAM)]
PLAIN = f'label,text\nham,{HAM}\nspam,"{SPAM}"\n'
RECORDS = [{"text": text, "label": label} for label, text in ROWS]
AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML like Gecko) Chrome Safari"


def read(tmp_path, content, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return [(item.label, item.message) for item in read_all([str(path)])]


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        f'v1,v2,,,\nham,{HAM},,,\nspam,Win £100 now," call us",,\n',
        f',0,1\n0,ham,{HAM}\n1,spam,"{SPAM}"\n',
        f'id,words,flag\n1,{HAM},0\n0,"{SPAM}",1\n',
        f'COMMENT_ID,AUTHOR,CONTENT,CLASS\nz1,Al B,{HAM},0\nz2,Cy D,"{SPAM}",1\n',
        f"sep=;\n{HAM};FALSE\n{SPAM};TRUE\n",
        f"My export\n\nKind;Wortlaut\nHam;{HAM}\n;\nSPAM;{SPAM}\n",
        f'words,spam\n{HAM},0\n"{SPAM}",1\n',
    ],
)
def test_layouts(tmp_path, content):
    assert read(tmp_path, content) == ROWS


def test_a_flag_column_is_named_and_never_read_backwards(tmp_path, capsys):
    table = f'text,NAME\n{HAM},0\n"{SPAM}",1\n'
    assert read(tmp_path, table.replace("NAME", "flagged")) == ROWS
    assert "flagged" in capsys.readouterr().err
    with pytest.raises(InputError, match="opposite"):
        read(tmp_path, table.replace("NAME", "is_ham"))


def test_gzipped_json_lines(tmp_path):
    lines = f'{{"text": "{HAM}", "spam": false}}\n\n{{"spam": true, "text": "{SPAM}"}}\n'
    assert read(tmp_path, gzip.compress(lines.encode()), "t.jsonl.gz") == ROWS


@pytest.mark.parametrize(
    ("suffix", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress)]
)
def test_a_table_may_be_compressed_like_mail(tmp_path, suffix, pack):
    no_header = f"{HAM},0\n{HAM},1\n".encode()  # only its name shows that it is a table
    assert read(tmp_path, pack(no_header), f"t.csv.{suffix}") == [("ham", HAM), ("spam", HAM)]
    assert read(tmp_path, pack(PLAIN.encode()), "export") == ROWS
    with pytest.raises(InputError, match=f"t.csv.{suffix}: .* data is truncated"):
        read(tmp_path, pack(PLAIN.encode())[:-12], f"t.csv.{suffix}")


def test_a_byte_order_mark_is_dropped_when_the_encoding_is_given():
    table = f"ham,{HAM}\nspam,win a prize\n".encode("utf-8-sig")
    done = run_spamnb("train", "--format", "csv", "--encoding", "UTF8", "-", input=table)
    assert b"1 ham and 1 spam" in done.stdout


@pytest.mark.parametrize("text", ["You have won\n1,000,000 dollars", "Nur\n0,99 Euro"])
def test_an_amount_at_the_start_of_a_line_is_no_swallowed_row(tmp_path, text):
    assert read(tmp_path, f'{PLAIN}spam,"{text}"\n') == [*ROWS, ("spam", text)]


def test_late_pound_sign(tmp_path):
    content = f"ham,{HAM}\n" * 10_000 + f'spam,"{SPAM}"\n'
    assert read(tmp_path, content.encode("cp1252"))[-1] == ("spam", SPAM)


def test_subject_and_long_body(tmp_path):
    body = "word\n" * 40_000 + "end"
    assert read(tmp_path, f'body,subject,label\n"{body}",Hi,ham\n') == [("ham", f"Hi\n{body}")]


def test_stray_quotes_swallow_no_rows(tmp_path):
    assert len(read(tmp_path, 'ham\t"a b\nspam\tc d\nham\te f"\n', "sms")) == 3


def test_original_sms_file():
    assert len(list(read_all([str(corpus("sms") / "SMSSpamCollection")]))) == 5574


def test_mail_and_indexes_are_not_tables(tmp_path):
    content = "Subject: a,spam\nb c,ham\nd e,ham\n"
    assert read(tmp_path, content, "file") == [(None, content.encode())]
    with pytest.raises(InputError, match="not mail"):  # an index whose files are missing
        read(tmp_path, "ham\ta/1\nham\ta/2\n", "file")


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (PLAIN + "spma,hello\n", "line 4: 'spma' is not a label"),
        (PLAIN + 'ham,"open\nham,next\n', "line 4: .* stray quote"),
        ('label,text\n0,"open\n1,next\n0,shut"\n', "line 2: .* takes in other rows"),
        ("text,label\nhi, you,ham\n", "line 2: 'ham' lies beyond"),
        ("label,text\nham,\nspam,\n", "no column holds text"),
        ("spam,a b c\ngut,d e f\ngut,g h i\n", "line 2: 'gut' is not a label"),
        ("text,a,b\nhi,1,0\n", "--label-column"),
        ("label,a,b\nham,one two,three four\n", "--text-column"),
    ],
)
def test_errors_name_the_cause(tmp_path, content, complaint):
    with pytest.raises(InputError, match=complaint):
        read(tmp_path, content)


def test_a_bad_row_stops_train_before_it_learns(tmp_path):
    table, model = tmp_path / "t.csv", tmp_path / "model.db"
    table.write_text("".join(f"ham,note {n}\n" for n in range(6000)) + "maybe,last\n")
    assert run_spamnb("--db", model, "train", table).returncode == 65
    assert not model.exists()


def test_options_on_stdin(tmp_path):
    options = "--spam", "--no-header", "--text-column", "2"
    done = run_spamnb("--db", tmp_path / "m.db", "train", *options, input=b"a,b\nc,d\n")
    assert done.stdout.startswith(b"Learned 2 as spam")


@pytest.mark.parametrize("name", ["export.json", "export"])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=1, ensure_ascii=False).encode("utf-16"),
        json.dumps(RECORDS, indent=1).replace("\n", "\r\n").encode("utf-8-sig"),
        json.dumps({"message": "OK", "tags": ["a"], "comments": RECORDS}),
        json.dumps([["label", "text"], *ROWS]),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        "\n".join(json.dumps({"padding": "0" * 5000, **record}) for record in RECORDS),
    ],
    ids=["compact", "utf-16", "windows", "wrapped", "arrays", "jq", "long lines"],
)
def test_json_layouts(tmp_path, content, name):
    assert read(tmp_path, content, name) == ROWS


def test_an_array_is_streamed_and_its_items_are_numbered(tmp_path):
    path = tmp_path / "big.json.gz"
    texts = [f'{n} ], "\\ {"word " * (n % 400)}end' for n in range(5000)]
    path.write_bytes(gzip.compress(json.dumps([{"text": text} for text in texts]).encode()))
    items = read_all([str(path)])
    next(read_all([str(path)]))  # imports are not what is measured
    tracemalloc.start()
    try:
        for number, (item, text) in enumerate(zip(items, texts, strict=True), 1):
            assert (item.source, item.message) == (f"{path}:{number}", text)
        assert tracemalloc.get_traced_memory()[1] < sum(map(len, texts)) / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (json.dumps(RECORDS)[:-1], "cut short"),
        (json.dumps(RECORDS, indent=1)[:-12], "line 6: .* not valid JSON"),
        (json.dumps(RECORDS) * 2, "follows the end"),
        (json.dumps([*RECORDS, 7]), "item 3: '7' is not a JSON object"),
        (json.dumps([*RECORDS, {"text": "hi", "label": "?"}]), "item 3: '.' is not a label"),
        (json.dumps({"text": {"0": HAM}, "label": {"0": "ham"}}), "orient='records'"),
        (json.dumps({"train": RECORDS, "test": RECORDS}), "not one list of rows"),
        (json.dumps(RECORDS, ensure_ascii=False).encode("cp1252"), "--encoding"),
    ],
)
def test_json_errors_name_the_cause(tmp_path, content, complaint):
    with pytest.raises(InputError, match=complaint):
        read(tmp_path, content, "export.json")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", f"text,label\n{HAM},ham\n ,spam\n"),
        ("t.jsonl", json.dumps(RECORDS[0]) + '\n\n{"text": " ", "label": "spam"}'),
        ("t.jsonl", json.dumps(RECORDS[0]) + '\n\n{"text": null}'),
    ],
)
def test_an_empty_text_is_not_learned_but_keeps_its_verdict(tmp_path, capsys, name, content):
    assert read(tmp_path, content, name) == ROWS[:1]
    assert "line 3: the text is empty; skipped" in capsys.readouterr().err
    assert [item.message for item in read_all([str(tmp_path / name)], labels=False)] == [HAM, ""]


@pytest.mark.parametrize(
    ("other", "value", "name"),
    [
        ("comment_agent", AGENT, "comment_content"),
        ("userAgent", AGENT, "reviewText"),
        ("post_title", "Ten ways to bake a better loaf of bread at home", "message body"),
        ("author", "Dr Ann van der Berg", "Wortlaut"),
        ("lang", "en", "email"),
        ("who", "Ann Lee", "Wortlaut"),
    ],
)
def test_the_text_is_told_from_what_surrounds_it(tmp_path, capsys, other, value, name):
    rows = "".join(f'{value},"{text}",{label}\n' for label, text in ROWS)
    assert read(tmp_path, f"{other},{name},label\n{rows}") == ROWS
    told = f"the text is column 2 ('{name}'); the label is column 3 ('label')\n"
    assert capsys.readouterr().err.endswith(told)


def test_text_without_spaces_outweighs_a_name(tmp_path):
    text = "今すぐ無料で登録して賞金を受け取ろう"
    assert read(tmp_path, f"spam,Ann Lee,{text}\n") == [("spam", text)]


@pytest.mark.parametrize(
    "content",
    [
        f"{AGENT},Buy cheap pills,spam\n",
        f"client,Inhalt,label\n{AGENT},Buy cheap pills,spam\n",
        f"user_agent,Inhalt,label\n{AGENT},Pills,spam\n",
        f"comment_author,comment_agent,comment_content,label\nAnn,{AGENT},,spam\n",
        f"post_content,comment_content,label\n{HAM},Pills,spam\n",
        f"comment,review,label\nchecked,{HAM},ham\n,{HAM},ham\n,{HAM},ham\n",
    ],
)
def test_a_guess_between_two_texts_is_refused(tmp_path, content):
    with pytest.raises(InputError, match=r"columns 1 .*, 2 .* could each be the text"):
        read(tmp_path, content)


@pytest.mark.parametrize("options", [(), ("--label-column", "comment_approved")])
def test_approved_comments_are_never_learned_as_spam(tmp_path, options):
    table = f"comment_content,comment_approved\n{HAM},1\nBuy pills,spam\nBuy more,spam\n"
    arguments = "--db", tmp_path / "m.db", "train", "--format", "csv", *options, "-"
    done = run_spamnb(*arguments, input=table.encode())
    assert (done.returncode, b"opposite" in done.stderr) == (65, True)
