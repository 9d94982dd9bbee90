"""Each label format is read as its programs write it, or refused with its file and line."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyannote_birelnet.annotations import labels as labels_module
from pyannote_birelnet.annotations.labels import normalize_speaker, to_rttm_field
from pyannote_birelnet.annotations.readers import READERS
from pyannote_birelnet.annotations.turns import Turn, merge_turns
from pyannote_birelnet.annotations.uem import read_uem
from pyannote_birelnet.annotations.uri_list import read_uri_list
from pyannote_birelnet.annotations.writers import FORMATS, Document
from pyannote_birelnet.errors import BirelnetError

ALL_READERS = {".uem": read_uem, ".lst": read_uri_list, **READERS}
TURNS = [Turn(0.5, 2.0, "NA"), Turn(1.5, 4.0, "007")]
FIRST = "SPEAKER 0012 1 0.5 1.5 <NA> <NA> NA <NA> <NA>"
SECOND = "SPEAKER 0012 1 1.5 2.5 <NA> <NA> 007 <NA> <NA>"
CHRONOLOGICAL = """"Praat chronological TextGrid text file"
0 5   ! Time domain.
3   ! Number of tiers.
"IntervalTier" "NA" 0 5
"TextTier" "bell" 0 5
"IntervalTier" "007" 0 5
! NA:
1 0.5 2
    "hello! 12"
3 1.5 4 "yes"
2 1.9 "ding"
"""
ELAN = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT><TIME_ORDER>
<TIME_SLOT TIME_SLOT_ID="1" TIME_VALUE="500"/><TIME_SLOT TIME_SLOT_ID="2" TIME_VALUE="2000"/>
<TIME_SLOT TIME_SLOT_ID="3" TIME_VALUE="1500"/><TIME_SLOT TIME_SLOT_ID="4" TIME_VALUE="4000"/>
</TIME_ORDER>
<TIER TIER_ID="tx" PARTICIPANT="NA"><ALIGNABLE_ANNOTATION TIME_SLOT_REF1="1" TIME_SLOT_REF2="2">
<ANNOTATION_VALUE>hello</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></TIER>
<TIER TIER_ID="007"><ALIGNABLE_ANNOTATION TIME_SLOT_REF1="3" TIME_SLOT_REF2="4"/></TIER>
<TIER TIER_ID="morphemes" PARENT_REF="007">
<ALIGNABLE_ANNOTATION TIME_SLOT_REF1="3" TIME_SLOT_REF2="4"/></TIER>
</ANNOTATION_DOCUMENT>"""


def make_textgrid(tiers):
    """Format {name: [(start, end, text), ...]} in Praat's short format."""
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', f"0 5 <exists> {len(tiers)}"]
    for name, items in tiers.items():
        tier_class = "IntervalTier" if len(items[0]) == 3 else "TextTier"
        lines.append(f'"{tier_class}" "{name}" 0 5 {len(items)}')
        lines += [" ".join([*map(str, times), f'"{text}"']) for *times, text in items]
    return "\n".join(lines) + "\n"


def make_layers(first_name, second_name):
    first = [(0, 0.5, "sil"), (0.5, 1, "a"), (1, 2, "b")]
    return {first_name: first, second_name: [(1.5, 4, "c"), (4, 5, "")]}


SPEAKER_TIER = make_textgrid(
    {
        "notes": [(2.5, 'a ""point""')],
        "words": [(0, 5, "hello")],
        "Speaker": [(0.5, 2, "NA"), (1.5, 4, "007")],
    }
)
ALIGNED_TIERS = make_layers("NA - words", "007 - words") | make_layers("NA - phones", "007_phones")
VALID_FILES = [
    (".rttm", f"\ufeff{FIRST}\r\n\ufeff{SECOND}\r\n"),
    (".rttm", f"{FIRST}\r{SECOND}".replace(" ", "\t")),
    (".rttm", f"{FIRST}\n{SECOND}".replace(" ", "\xa0")),
    (".rttm", f";; comment\n# comment\n\n  {SECOND}  \n{FIRST}\n{FIRST}\n"),
    (".rttm", f"{FIRST.removesuffix(' <NA>')}\n{SECOND.replace('.', ',')}"),
    (".rttm", f"SPKR-INFO 0012 1 <NA> <NA> <NA> unknown NA <NA>\n{FIRST}\n{SECOND}"),
    (".rttm", f"{FIRST[:-9]} 1\n{SECOND[:-9]} 1e-05 0"),
    (".rttm", f"{FIRST}\r\n{SECOND}\r\n".encode("utf-16")),  # PowerShell
    (".txt", "0.500000\t2.000000\tNA\n\\\t100\t2000\n1,5\t4\t007\r\n"),
    (".txt", '"0.5"\t"2"\t"NA"\n"1.5"\t"4"\t"007"\n'),
    (".lab", "0.5 2 NA\n1.5 4 007\n"),
    (".csv", "0.5,2,NA\n# a comment\n#0,1,NA\n1.5,4,007"),
    (".csv", "\ufeffstart;end;speaker\r\n0,5;2;NA\r\n;;\r\n1,5;4;007\r\n"),
    (".csv", 'My labels,,\n\n"Speaker", "Start time (s)", End,\nNA,"0,5",2,\n007,0:01.5,4'),
    (".csv", "speaker,start,end\nNA,.5,2\n#NA,3,5\n007,1.5,4"),
    (".csv", "start,end,label,speaker\n0.5,2,speech,NA\n1.5,4,speech,007"),
    (".csv", "start,end,speaker_id,speaker_name\n0.5,2,NA,Ann\n1.5,4,007,Bob"),
    (".tsv", "sep=\t\nstart\tend\tlabel\tnote\n0.5\t2\tNA\tx\n1.5\t4\t007\n"),
    (".TextGrid", SPEAKER_TIER),
    (".TextGrid", f"\ufeff{SPEAKER_TIER}".encode("utf-16-be")),  # Praat, if a name is not ASCII
    (".TextGrid", SPEAKER_TIER.replace("\n", ' ! 2 of "3\n')),
    (".TextGrid", make_textgrid(ALIGNED_TIERS)),
    (".TextGrid", make_textgrid(make_layers("words@NA", "007") | {"Comments": [(0, 5, "x")]})),
    (".TextGrid", CHRONOLOGICAL),
    (".eaf", ELAN),
]


def read_labels(suffix, content):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, f"0012{suffix}")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return ALL_READERS[suffix.lower()](path)


@pytest.mark.parametrize(("suffix", "content"), VALID_FILES)
def test_format_variants_give_the_same_turns(suffix, content):
    labels = read_labels(suffix, content)
    assert merge_turns(label.turn for label in labels) == TURNS
    assert {label.uri for label in labels} == {"0012"}


def test_uem_and_uri_list():
    (region,) = read_labels(".uem", "\ufeff# x\r\n0012\t1\t0\t9,5\r\n\r\n")
    assert (region.uri, region.turn) == ("0012", Turn(0, 9.5, ""))
    labels = read_labels(".lst", "\ufeff007\r\n\r\nTeam call \n")
    assert [label.uri for label in labels] == ["007", "Team_call"]


def test_csv_speaker_may_start_with_a_comment_character():
    labels = read_labels(".csv", "speaker,start,end\n# exported, twice\n#7,0,1\n;x,1,2\n")
    assert [label.turn.speaker for label in labels] == ["#7", ";x"]


def test_csv_file_column_gives_the_recording():
    labels = read_labels(".csv", "File name,start,end,speaker\nx.wav,0,1,a\ny z,0,1,a\n")
    assert [label.uri for label in labels] == ["x.wav", "y_z"]


def test_names_that_look_the_same_are_one_speaker():
    names = ["Zoë Lee", "Zoe\u0308\xa0Lee", "Zoë  Lee\u200b"]
    labels = read_labels(".csv", "".join(f"0,1,{name}\n" for name in names))
    labels += read_labels(".rttm", FIRST.replace(" NA ", f" {names[1]} "))
    assert {label.turn.speaker for label in labels} == {"Zoë Lee"}


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".rttm", f"{FIRST}\n{SECOND.replace('1.5', 'x')}", r"rttm:2: 'x' is not a time"),
        (
            ".rttm",
            f"{FIRST.replace('1.5', '-1')}\n{SECOND.replace('2.5', 'nan')}",
            r":1: .*\n.*:2: .*finite",
        ),
        (".rttm", FIRST.replace("0.5", "1e308"), r":1: .* between 0 and 1e\+09 s, got '1e308'"),
        (".rttm", FIRST.replace(" NA ", " Ann Lee "), r":1: too many fields"),
        (".rttm", FIRST.replace(" NA <NA>", " Speaker 1"), r":1: too many fields"),
        (".rttm", FIRST.replace(" NA <NA>", " Guest 2"), r":1: too many fields"),
        (".rttm", FIRST.replace("0012", "Team call"), r":1: too many fields"),
        (".rttm", "0.5 2 Ann", r":1: expected 'SPEAKER"),
        (".rttm", "x\n" * 99, "stopped reading after 50"),
        (".rttm", FIRST.replace("NA ", "Zoë ").encode("cp1252"), "save it as UTF-8"),
        (".uem", "0012 1 5 2", r":1: ends at 2 s, before its start"),
        (".txt", "0.5\t2\t", r":1: the speaker's name is missing"),
        (".txt", "1 005,5\t1 207\ta", "'1 005,5' is not a time"),
        (".csv", "start,end,speaker\n0,1,", "csv:2: the speaker's name is missing"),
        (".csv", "", "the file is empty"),
        (".csv", "start,end,speaker\n#REF!,1,a", r"csv:2: '#REF!' is not a time"),
        (".csv", "start,duration,speaker\n0,1,a", r"csv:1: "),
        (".csv", "start_ms,end_ms,speaker\n0,1000,a", r"csv:1: "),
        (".csv", "0,5,2,0,Ann", r"csv:1: expected start, end and speaker"),
        (".csv", "start,end,speaker\n0,5,2,0,Ann", r"csv:2: "),
        (".csv", "Name,start,end,Label\nx,0,1,a\nx,1,2,b", "column 'Name' and column 'Label'"),
        (".csv", "start,end,start,speaker\n0,2,1,a", "could be the start"),
        (".TextGrid", SPEAKER_TIER[:-20], "not a complete Praat TextGrid"),
        (".TextGrid", SPEAKER_TIER + '4 5 "c"', "more tiers or intervals than"),
        (".TextGrid", CHRONOLOGICAL + '4 0 1 "x"', "there is no tier 4"),
        (".TextGrid", make_textgrid(make_layers("words", "phones")), "name no speaker"),
        (".eaf", ELAN.replace(' TIME_VALUE="500"', ""), "not aligned"),
        (".eaf", "<html/>", "not an ELAN file"),
    ],
)
def test_errors_name_the_line_and_the_cause(suffix, content, message):
    with pytest.raises(BirelnetError, match=message):
        read_labels(suffix, content)


@pytest.mark.parametrize("suffix", ALL_READERS)
def test_file_size_limit(suffix, monkeypatch):
    monkeypatch.setattr(labels_module, "MAX_FILE_MEGABYTES", 1)
    with pytest.raises(BirelnetError, match="limit of 1 MB"):
        read_labels(suffix, "\n" * (2**20 + 1))


SPECIAL_NAMES = ["=1+1", "'=x", 'a"b', "a,b;c", "#1", "speaker", "Ann - words", "sil", "a!1"]
speaker_names = st.text(
    st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1, max_size=8
)
turn_lists = st.lists(
    st.builds(
        lambda start, duration, name: Turn(start / 1000, (start + duration) / 1000, name),
        st.integers(0, 10**7),
        st.integers(1, 10**5),
        (speaker_names | st.sampled_from(SPECIAL_NAMES)).map(normalize_speaker).filter(bool),
    ),
    max_size=8,
)


def round_turns(turns):
    return merge_turns(
        Turn(round(start, 3), round(end, 3), to_rttm_field(speaker))
        for start, end, speaker in turns
    )


@pytest.mark.parametrize("format_name", ["rttm", "csv", "audacity", "textgrid"])
@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(turns=turn_lists)
def test_written_turns_read_back(turns, format_name):
    suffix, write, _ = FORMATS[format_name]
    labels = read_labels(suffix, write(Document("0012", 5.0, turns, [1.0] * len(turns))))
    assert round_turns(label.turn for label in labels) == round_turns(turns)


@pytest.mark.parametrize(("suffix", "content"), VALID_FILES)
def test_any_truncation_is_read_or_refused(tmp_path, suffix, content):
    data = content if isinstance(content, bytes) else content.encode()
    path = tmp_path / f"0012{suffix}"
    for size in range(len(data)):
        path.write_bytes(data[:size])
        try:
            labels = READERS[suffix.lower()](path)
        except BirelnetError as error:
            assert str(error).startswith(str(path))
            continue
        times = {time for label in labels for time in label.turn[:2]}
        assert times <= {0.5, 1, 1.5, 2, 4}
        if suffix in (".TextGrid", ".eaf") and content is not CHRONOLOGICAL:  # these state a size
            assert merge_turns(label.turn for label in labels) == TURNS


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(
    st.sampled_from([file for file in VALID_FILES if isinstance(file[1], str)]),
    st.integers(0, 300),
    st.integers(0, 8),
    st.text('019.,;:"\t\n -#!e<[\0\xa0²'),
)
def test_mutated_file_gives_valid_turns_or_an_error(file, offset, removed_count, inserted):
    suffix, content = file
    offset %= len(content)
    try:
        labels = read_labels(
            suffix, content[:offset] + inserted + content[offset + removed_count :]
        )
    except BirelnetError as error:
        assert f"0012{suffix}" in str(error)
    else:
        assert all(0 <= label.turn.start <= label.turn.end < 1e13 for label in labels)
