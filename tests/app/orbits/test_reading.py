import contextlib
import gzip
import io
import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.orbit_support import APOPHIS, CERES, HEADER, TC3, catalogue, mpc_line

from skysieve.core.errors import Refused
from skysieve.orbits.designations import from_spk_id, keys_of
from skysieve.orbits.reading import catalogues, json_entries, tables
from skysieve.orbits.writing import write_catalogue
from skysieve_ml.orbits.elements import mean_anomaly, semi_major_axis

ELEMENTS = ["q", "e", "i", "node", "peri", "since_perihelion", "epoch"]
EROS = {"a": "1.4581823", "e": "0.2227385", "i": "10.82858", "om": "304.30424", "w": "178.83549"}
EROS |= {"ma": "84.17190", "epoch": "2458666.5"}
ASTORB = (
    f"{'433':>6} {'Eros':18} {'E. Bowell':15} 11.16  0.46{'':42}46000 8406 20190702  84.171900 178.835490 "
    "304.304240 10.828580 0.22273850   1.45818230 20190509\n"
)
COMET = (
    "    CK20Y010  2020 07  3.6788  0.294651  1.000176   37.2786   61.0104  128.9375  20200723   7.5  5.2  "
    "C/2020 Y1 (Made-Up)\n"
)


def read(content):
    blocks = list(
        catalogues.read_catalogue(io.BytesIO(content.encode() if isinstance(content, str) else content))
    )
    return (
        np.concatenate([block.orbits for block in blocks]),
        [keys_of(name, *others) for b in blocks for name, others in zip(b.names, b.other_names, strict=True)],
        [each for block in blocks for each in block.rejected],
    )


def numbers(orbits):
    return np.column_stack([orbits[name] for name in ELEMENTS])


def table(row, separator=","):
    return f"{separator.join(row)}\n{separator.join(row.values())}\n"


@pytest.mark.parametrize(
    "content",
    [
        mpc_line(),
        gzip.compress(mpc_line().encode(), mtime=0),
        f"An introduction, as in MPCORB.DAT\n{'-' * 160}\n\n{mpc_line()}\n".replace("\n", "\r\n"),
        mpc_line()[:103],
        ASTORB,
        table({"full_name": '"   433 Eros (A898 PA)"', **dict(reversed(EROS.items()))}),
        "Full Name,Semi-major axis (AU),e,i [deg],Node,Peri,M,Epoch\n433," + ",".join(EROS.values()),
        table({"spkid": "20000433", **EROS}),
        "\ufeffMy orbits\n\n" + table({"Name": "433", **EROS}, ";").replace(".", ",").upper(),
        table({"pdes": "433", **EROS, "epoch": "", "epoch_mjd": "58666"}),
        table({"pdes": "433", **EROS, "epoch": "2019-07-02", "H": "NA"}),
        json.dumps(
            {
                "fields": ["pdes", *list(EROS)[:-1], "epoch.mjd"],
                "data": [["433", *list(EROS.values())[:-1], 58666]],
            }
        ),
        json.dumps({"fields": ["pdes", *EROS], "data": [["433", *EROS.values()]]}),
        json.dumps(
            {
                "object": {"fullname": "433 Eros (A898 PA)"},
                "orbit": {"elements": [{"name": name, "value": value} for name, value in EROS.items()]},
            }
        ),
        '[{"Number": "(433)", "Principal_desig": "A898 PA", "Epoch": 2458666.5, "M": 84.1719,'
        '"Peri": 178.83549, "Node": 304.30424, "i": 10.82858, "e": 0.2227385, "a": 1.4581823}]',
    ],
    ids=lambda content: repr(content[:20]),
)
def test_every_format_gives_the_same_object(content):
    orbits, (keys,), rejected = read(content)
    assert (keys[0], rejected) == ("433", [])
    found = [*semi_major_axis(orbits), *numbers(orbits)[0, 1:5], *mean_anomaly(orbits), *orbits["epoch"]]
    assert found == pytest.approx(list(map(float, EROS.values())), abs=1e-9)


def test_an_unbound_comet_is_read_from_its_perihelion():
    as_table = "full_name,q,e,i,om,w,tp,epoch\n"
    as_table += "C/2020 Y1,.294651,1.000176,128.9375,61.0104,37.2786,2459034.1788,2459053.5"
    as_json = {"Designation_and_name": "C/2020 Y1 (Made-Up)", "Perihelion_dist": 0.294651, "e": 1.000176}
    as_json |= {"i": 128.9375, "Node": 61.0104, "Peri": 37.2786, "Epoch_year": 2020, "Epoch_month": 7}
    as_json |= {
        "Epoch_day": 23,
        "Year_of_perihelion": 2020,
        "Month_of_perihelion": 7,
        "Day_of_perihelion": 3.6788,
    }
    for content in (COMET, COMET[:89], as_table, json.dumps([as_json])):
        orbits, keys, _ = read(content)
        assert (keys, orbits["comet"].all()) == ([("C/2020 Y1",)], True)
        assert numbers(orbits)[0] == pytest.approx(
            [0.294651, 1.000176, 128.9375, 61.0104, 37.2786, 19.3212, 2459053.5]
        )


@pytest.mark.parametrize(
    ("names", "keys"),
    [
        ({"spkid": "1000036"}, ["SPK 1000036"]),
        ({"pdes": "1999 S4"}, ["1999 S4"]),
        ({"pdes": "1999 S4", "full_name": "C/1999 S4 (LINEAR)"}, ["C/1999 S4"]),
        ({"pdes": "1999 S4-D", "prefix": "C"}, ["C/1999 S4-D"]),
        ({"pdes": "73P-B", "prefix": "P"}, ["73P-B"]),
        ({"pdes": "118401"}, ["118401", "LINEAR"]),
    ],
)
def test_comets_that_share_a_name_stay_apart(names, keys):
    assert read(table(names | {"name": "LINEAR"} | EROS))[1] == [tuple(keys)]


def test_the_arc_and_the_pha_flag_are_read():
    orbits, _, _ = read(mpc_line(arc="31 days", flags="8803") + mpc_line(arc="2009-2019"))
    assert (orbits["arc_days"].tolist(), orbits["listed_pha"].tolist()) == ([31, 3652], [True, False])


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("A1429", ["101429"]),
        ("~02pM", ["630872"]),
        ("K08T03C", ["2008 TC3"]),
        ("K07Tf8A", ["2007 TA418"]),
        ("_EH0000", ["2014 HA620"]),
        ("CJ95O010", ["C/1995 O1"]),
        ("DJ93F02b", ["D/1993 F2-B"]),
        ("PLS6344", ["6344 P-L"]),
        ("(2008tc3)", ["2008 TC3"]),
        ("(630872) 2006 SX27", ["630872", "2006 SX27"]),
        ("  5011 Ptah (6743 P-L)", ["5011", "Ptah", "6743 P-L"]),
        ("73P/Schwassmann-Wachmann 3-B", ["73P-B"]),
        ("167P/LONEOS-Hill", ["167P"]),
        ("2024 candidate 7", ["2024 candidate 7"]),
    ],
)
def test_designations_come_to_one_form(name, keys):
    assert list(keys_of(name)) == keys


def test_jpl_ids_give_numbers_only_for_numbered_asteroids():
    assert list(map(from_spk_id, ["20099942", "2001685", "3430291"])) == ["99942", "1685", "SPK 3430291"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"e": "x"}, "e is 'x', which is not a number"),
        ({"i": "inf"}, "not a number"),
        ({"i": "NaN"}, "i is missing"),
        ({"e": "-0.1"}, "outside 0 to"),
        ({"e": "1.5"}, "describe no orbit"),
        ({"a": ""}, "a (or q) is missing"),
        ({"om": ""}, "om is missing"),
        ({"epoch": "58666"}, "neither a Julian date nor"),
        ({"epoch": "02/07/2019"}, "the day or the month could come first"),
        ({"epoch": "2-Jul-19"}, "with its year in full"),
        ({"epoch": "July 2019"}, "with its year in full"),
        ({"epoch": "2 July 2019 12:00 CST"}, "neither a Julian date nor"),
        ({"epoch": "2458666.5,7"}, "more cells than the header"),
    ],
)
def test_a_bad_row_is_reported_with_its_line_and_the_rest_is_kept(change, reason):
    orbits, _, ((place, why),) = read(table(EROS) + ",".join((EROS | change).values()))
    assert (len(orbits), place) == (1, "line 3")
    assert reason in why


def test_rows_that_slip_out_of_their_columns_are_not_misread():
    orbits, _, rejected = read(
        f"Title\n{'-' * 80}\n{mpc_line()}\n{mpc_line()[:100]}\n{mpc_line()[1:]}{mpc_line()}"
    )
    assert (len(orbits), [place for place, _ in rejected]) == (2, ["line 5", "line 6"])
    assert {why for _, why in rejected} == {"the row does not fit the columns of MPCORB.DAT"}


def test_no_row_is_lost_in_silence_to_a_line_ending():
    orbits, _, rejected = read(mpc_line().replace("\n", "\r") * 2 + mpc_line().strip() + mpc_line())
    assert (len(orbits), [place for place, _ in rejected]) == (2, ["line 3"])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("Object,Palermo\nBennu,-1.4\n", "needs the columns a (or q), e and i"),
        ("name,e\nx,0.1\n", "no column a (or q), i."),
        ("a,e,i (rad)\n1,0.1,0.2\n", "no column i."),
        (HEADER, "no rows"),
        ('[{"a": 1, "e": 0.1, "i": 2}', "JSON cannot be read"),
        (gzip.compress(catalogue(50, 0), mtime=0)[:-30], "cut short"),
        (HEADER.encode("utf-16"), "not UTF-8"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_file_that_is_no_catalogue_is_refused_with_the_cause(content, reason):
    with pytest.raises(Refused) as refusal:
        read(content)
    assert reason in str(refusal.value)


@pytest.mark.parametrize(
    ("written", "jd"),
    [
        *((text, 2460200.5) for text in ("13 Sep 2023", "13-Sep-2023", '"September 13, 2023"', "13.09.2023")),
        *((text, 2460200.5) for text in ("9/13/2023", "2023/9/13", "2023-09-13 00:00:00", "9/13/2023 0:00")),
        *((text, 2460201.0) for text in ("2023-09-13T12:00:00Z", "2023-09-13T14:00+02:00", "2023-Sep-13.5")),
        ("2023/1/2", 2459946.5),
        ("1/1/2023", 2459945.5),
    ],
)
def test_a_date_that_can_mean_one_day_only_is_read(written, jd):
    assert read(table(EROS | {"epoch": written}))[0]["epoch"].tolist() == [jd]


@pytest.mark.parametrize(("other", "jd"), [("13/09/2023", 2459976.5), ("09/13/2023", 2459946.5)])
def test_a_columns_other_dates_settle_whether_the_day_comes_first(other, jd):
    orbits, _, _ = read(table(EROS | {"epoch": "01/02/2023"}) + ",".join((EROS | {"epoch": other}).values()))
    assert orbits["epoch"].tolist() == [jd, 2460200.5]


def test_the_extended_mpcorb_gives_any_number_of_other_designations():
    others = [f"196{number} AB{number + 1}" for number in range(9)]
    line = f"{mpc_line().strip()} 2458900.50000 {''.join(f'{name:11}' for name in others)}\n"
    assert read(line)[1:] == ([("433", "Eros", *others)], [])


def test_comets_that_have_only_a_designation_are_comets():
    rows = "".join(f"{name},0.7,0.9,11\n" for name in ("73P-B", "3D", "1I", "C/1995 O1", "433", "2008 TP"))
    assert read(f"pdes,e,q,i\n{rows}")[0]["comet"].tolist() == [True] * 4 + [False] * 2


MPC_ORB = {
    "COM": {
        "coefficient_names": ["q", "e", "i", "node", "argperi", "peri_time"],
        "coefficient_values": [1.13338896, 0.2227385, 10.82858, 304.30424, 178.83549, 58515.62],
    },
    "designation_data": {
        "permid": "433",
        "name": "Eros",
        "unpacked_primary_provisional_designation": "A898 PA",
    },
    "epoch_data": {"timesystem": "TDT", "timeform": "MJD", "epoch": 58666.0},
    "magnitude_data": {"H": 11.16},
    "orbit_fit_statistics": {"arc_length_total": "2001-2019"},
}


@pytest.mark.parametrize("content", [MPC_ORB, [MPC_ORB], [{"mpc_orb": [MPC_ORB]}, 200]])
def test_the_mpc_orb_format_gives_what_mpcorb_does(content):
    orbits, keys, rejected = read(json.dumps(content))
    assert numbers(orbits) == pytest.approx(numbers(read(mpc_line())[0]), rel=1e-4)
    assert (keys, rejected, orbits["epoch"][0]) == ([("433", "1898 PA", "Eros")], [], 2458666.5)
    assert (orbits["H"][0], orbits["arc_days"][0]) == pytest.approx((11.16, 6574))


@pytest.mark.parametrize("order", [("fields", "data"), ("data", "fields")])
def test_a_long_reply_of_jpls_is_never_held_whole(monkeypatch, order):
    monkeypatch.setattr(json_entries, "_PIECE", 10_000)
    monkeypatch.setattr(tables, "BLOCK_ROWS", 100)
    reply = {"fields": ["remark", *EROS], "data": [["-" * 5000, *EROS.values()]] * 2000}
    content = io.BytesIO(json.dumps({name: reply[name] for name in order}).encode())
    tracemalloc.start()
    count = sum(len(block.orbits) for block in catalogues.read_catalogue(content))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < len(content.getbuffer()) / 2) == (2000, True)


def test_unpacking_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(catalogues, "MAX_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(Refused, match="larger than the limit"):
        read(gzip.compress(mpc_line().encode() * 10_000))


def test_a_long_json_list_is_read_across_its_pieces():
    entries = [{"Principal_desig": f"x-{number}", "Computer": "-" * 1000, **EROS} for number in range(9000)]
    assert [keys[0] for keys in read(json.dumps(entries, indent=1))[1]] == [
        e["Principal_desig"] for e in entries
    ]


@given(
    st.sampled_from([mpc_line(), ASTORB, COMET, HEADER + TC3, json.dumps([EROS])]),
    st.integers(0, 200),
    st.integers(0, 12),
    st.binary(max_size=6) | st.text("0123456789.-e, ", max_size=6).map(str.encode),
)
def test_damage_never_crashes_the_reader_nor_gives_a_silent_nan(sample, at, length, patch):
    with contextlib.suppress(Refused):
        orbits, _, _ = read(sample.encode()[:at] + patch + sample.encode()[at + length :])
        assert np.isfinite(numbers(orbits)[:, :3]).all()
        assert not np.isinf(numbers(orbits)).any()


def test_a_written_catalogue_reads_back_with_the_same_precision():
    coarse = "coarse,0.9224,0.1910,3.34,203.90,126.68,175.33,2461200.5,-1\n"
    for content in (HEADER + APOPHIS + TC3 + CERES + coarse, COMET):
        orbits, keys, _ = read(content)
        again, same_keys, _ = read(write_catalogue([each[0] for each in keys], orbits))
        assert [each[0] for each in same_keys] == [each[0] for each in keys]
        assert numbers(again) == pytest.approx(numbers(orbits), abs=1e-8)
        assert again["rounding"] == pytest.approx(orbits["rounding"], rel=1e-3, abs=1e-11)


@pytest.mark.parametrize(
    ("name", "kept", "rejected"),
    [
        ("mpc_NEA_2019-07.txt.gz", 20_060, 0),
        ("MPCORB_subset_2026.dat.gz", 14_108, 1),
        ("MPCORB_2008TC3_and_odd_rows_2026.dat", 5, 0),
        ("paper_table1_mpc_2021.json", 11, 0),
        ("CometEls_2022.txt.gz", 928, 1),
        ("sbdb_comets_2026.csv.gz", 3914, 0),
        ("sbdb_query_pha_default_precision_2025.csv.gz", 2463, 0),
        ("sbdb_fullprec_first200_2020.csv", 200, 0),
        ("sbdb_lookup_apophis.json", 1, 0),
        ("astorb_2010_first200.dat", 200, 0),
    ],
)
def test_real_catalogues_are_read_whole(shared_data, name, kept, rejected):
    _, keys, left_out = read((shared_data / "orbits" / name).read_bytes())
    assert (len({each[0] for each in keys}), len(left_out)) == (kept, rejected)


@pytest.mark.parametrize("word", ["Total", "TOTALS:", "Grand Total", "Average"])
@pytest.mark.parametrize("column", ["name", "spkid", "remark"])
def test_a_spreadsheets_row_of_totals_is_not_an_orbit(column, word):
    orbits, _, rejected = read(
        f"{column},a,e,i\nSumma,2.4,0.2,4\nTotal Eclipse,1.1,0.3,5\n{word},3.5,0.5,9\n"
    )
    assert orbits["i"].tolist() == [4, 5]
    assert rejected == [("line 4", "the row is a total or an average, and not an orbit")]
