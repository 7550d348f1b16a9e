"""VCF as callers write it."""

import gzip
import math
from pathlib import Path

import numpy as np
import pysam
import pytest

import dendropy_bipart as bp

from ...helpers import RATES, command
from ...matrices import CALLS, CELLS, ERRORS, FIELD, assert_has_reads, calls_of, packed, refusal

pytestmark = pytest.mark.usefixtures("folder")

CALLERS = FIELD / "vcf-as-callers-write-it"
SITES = tuple(f"chr1:{position}:A>T" for position in (100, 200, 300, 400))


def record(keys, entries, alt="T", filters="PASS"):
    return [alt, ".", filters, ".", keys, *entries.split()]


def write(*records, header="", n_cells=None):
    cells = [f"c{number}" for number in range(len(records[0]) - 5 if n_cells is None else n_cells)]
    rows = [["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *cells]]
    rows += [["1", str(position), ".", "A", *fields] for position, fields in enumerate(records, 1)]
    Path("m.vcf").write_text(
        "##fileformat=VCFv4.2\n" + header + "".join("\t".join(row) + "\n" for row in rows)
    )
    return "m.vcf"


def log_odds(reference, both, mutant):
    """From three PL values, with the default dropout of 0.2."""
    reference, both, mutant = (10 ** (-value / 10) for value in (reference, both, mutant))
    return math.log((0.8 * both + 0.1 * (reference + mutant)) / reference)


@pytest.mark.parametrize("options", [{}, {"use": "reads"}, ERRORS], ids=["PL", "AD", "GT"])
@pytest.mark.parametrize(
    ("name", "calls"), [("merge_partial", [1, 1, 0]), ("gatk_nocall", [3, 3, 1]), ("star", [0, 0, 1])]
)
def test_every_field_of_a_caller_tells_the_same(name, calls, options):
    assert calls_of(bp.read_genotypes(CALLERS / f"{name}.vcf", **options)) == [[call] for call in calls]


def test_a_dot_takes_nothing_from_the_other_values():
    path = CALLERS / "merge_partial.vcf"
    expected = [log_odds(200, 0, 200), log_odds(200, 0, 200), log_odds(0, 60, 500)]
    np.testing.assert_allclose(bp.read_genotypes(path).log_odds[:, 0], expected)
    assert_has_reads(bp.read_genotypes(path, use="reads"), [[10], [10], [0]], [[20]] * 3)
    assert calls_of(bp.read_genotypes(write(record("PL", "0,.,. .,0,9 30,0,. nan,0,9")))) == [
        [3],
        [3],
        [1],
        [3],
    ]
    assert calls_of(bp.read_genotypes(write(record("AD", "20,. .,5 .,. 5,5")))) == [[0], [3], [3], [1]]


@pytest.mark.parametrize("other", ["*", "<*>", "<NON_REF>"])
def test_alleles_that_are_no_mutation(other):
    # The other allele comes first, so genotypes run 0/0, 0/x, x/x, 0/T, x/T, T/T.
    entries = "0/1:5,5,0:90,0,80,70,60,200 1/2:0,4,6:200,150,140,30,0,50 1/1:0,9,0:90,20,0,99,40,99"
    path = write(record("GT:AD:PL", entries, f"{other},T"), record("GT", "0/0 0/1 0/0", other))
    genotypes = bp.read_genotypes(path)
    expected = [log_odds(0, 60, 200), log_odds(140, 0, 50), log_odds(0, 40, 99)]
    np.testing.assert_allclose(genotypes.log_odds[:, 0], expected)
    assert genotypes.mutations == ("1:1:A>T",)
    assert "1 record with no mutant allele left out" in genotypes.source
    assert_has_reads(bp.read_genotypes(path, use="reads"), [[0], [6], [0]], [[10], [10], [9]])
    assert calls_of(bp.read_genotypes(path, **ERRORS)) == [[0], [1], [0]]


def test_a_symbolic_deletion_is_a_mutation():
    assert calls_of(bp.read_genotypes(write(record("GT", "0/1 0|0 ./1 ./0 1", "<DEL>")), **ERRORS)) == [
        [call] for call in (1, 0, 1, 3, 1)
    ]


@pytest.mark.parametrize("options", [{}, ERRORS])
def test_reference_blocks_alone_are_refused(options):
    assert "no mutation, as the file has only reference blocks" in refusal(CALLERS / "nonref.vcf", **options)


@pytest.mark.parametrize(
    ("keys", "uncovered", "covered"),
    [
        ("GT:DP", "0/0:0", "0/0:10"),
        ("GT:DP", "0/1:0", "0/0:."),
        ("GT:AD", "0/0:0,0", "0/0:10,0"),
        ("GT:AD:DP", "0/0:0,0:.", "0/0:0,0:20"),
        ("GT:AD:DP", "0/0:.:0", "0/0"),
        ("GT:RD:AD", "0/0:0:0", "0/0:20:0"),
        ("GT:PL", "0/0:0,0,0", "0/0:0,3,30"),
    ],
)
def test_a_call_with_no_reads_is_missing(keys, uncovered, covered):
    assert calls_of(bp.read_genotypes(write(record(keys, f"{uncovered} {covered}")), **ERRORS)) == [[3], [0]]


def test_records_that_failed_filter_are_left_out_and_counted():
    path = write(*(record("GT", "0/1 0/0", filters=each) for each in ("PASS", "q10", ".", "q10;s50")))
    genotypes = packed(path, *RATES)
    assert genotypes.mutations == ("1:1:A>T", "1:3:A>T")
    assert "2 records that failed FILTER left out" in genotypes.source
    assert len(packed(path, *RATES, "--keep-filtered").mutations) == 4
    assert "--keep-filtered" in refusal(write(record("GT", "0/1 0/0", filters="q10")), **ERRORS)


def test_entries_that_failed_their_own_filter_are_missing():
    path = write(record("GT:AD:FT", "0/1:5,5:PASS 0/1:5,5:lowGQ 0/0:9,0"))
    for options in ({}, ERRORS):
        genotypes = bp.read_genotypes(path, **options)
        assert (calls_of(genotypes), "1 entry that failed FT" in genotypes.source) == ([[1], [3], [0]], True)
    assert calls_of(bp.read_genotypes(path, keep_filtered=True)) == [[1], [1], [0]]


@pytest.mark.parametrize("name", ["sciphi.vcf", "ad_only.vcf"])
def test_the_field_is_chosen_from_the_records(name):
    folder = FIELD / "vcf-declared-pl-empty"
    genotypes = packed(folder / name, folder / "tree.nwk")
    assert_has_reads(genotypes, 9 * CALLS, np.full(CALLS.shape, 20))
    assert (genotypes.cells, genotypes.mutations) == (CELLS, SITES)
    assert calls_of(packed(folder / name, *RATES)) == CALLS.tolist()
    assert "no record has PL or GL. Give --use reads" in refusal(folder / name, use="likelihoods")


def test_likelihoods_that_only_the_mutant_cells_have_are_passed_over():
    path = write(record("GT:AD:PL", "0/1:5,5:90,0,90 0/0:20,0 0/0:0,0:0,0,0 0/0:0,0:0,0,0"))
    genotypes = bp.read_genotypes(path)
    assert_has_reads(genotypes, [[5], [0], [0], [0]], [[10], [20], [0], [0]])
    assert "PL is absent from 50% of the observed entries" in genotypes.source
    assert calls_of(bp.read_genotypes(path, use="likelihoods")) == [[1], [3], [3], [3]]
    calls = bp.read_genotypes(write(record("GT:PL", "0/1:90,0,90 0/0:. 0/0:.")))
    with pytest.raises(bp.InputError, match=r"calls need both error rates.*--use likelihoods"):
        calls.require_rates()


def test_a_few_gaps_are_counted_and_keep_their_places():
    with_pl, with_gl = record("GT:PL", "0/1:90,0,90 0/0:0,30,90"), record("GT:GL", "0/0:0,-3,-9 0/1:-9,0,-9")
    without = record("GT", "0/1 0/1")
    genotypes = bp.read_genotypes(write(without, *[with_pl] * 17, with_gl, without))
    present, absent = log_odds(90, 0, 90), log_odds(0, 30, 90)
    expected = [[0, *[present] * 17, absent, 0], [0, *[absent] * 17, present, 0]]
    np.testing.assert_allclose(genotypes.log_odds, expected)
    assert "4 entries with no GL or PL taken as missing" in genotypes.source


def test_ad_as_the_mutant_count_alone():
    assert_has_reads(bp.read_genotypes(CALLERS / "varscan.vcf"), [[5], [7], [0]], [[10], [15], [20]])
    # DP counts the reads of a third base too, so RD is the better of the two.
    assert_has_reads(bp.read_genotypes(write(record("DP:RD:AD", "30:5:5 9:.:2"))), [[5], [2]], [[10], [9]])
    mito = packed(FIELD / "vcf-sccaller-and-cellsnp" / "mito.vcf", "--use", "reads")
    assert_has_reads(mito, np.where(CALLS, 200, 1), np.full(CALLS.shape, 2000))
    assert calls_of(mito) == CALLS.tolist()


def test_a_lone_reference_count_is_never_taken_as_mutant_reads():
    declared = '##FORMAT=<ID=AD,Number=R,Type=Integer,Description="">\n'
    assert "AD is '20' for 2 alleles" in refusal(write(record("AD:DP", "20:20 9:9"), header=declared))
    assert "AD is '20' for 2 alleles" in refusal(write(record("AD:DP", "20:20 5,4:9")))


def test_sccallers_four_likelihoods():
    path = FIELD / "vcf-sccaller-and-cellsnp" / "sccaller.vcf"
    for options in ((), ("--use", "reads")):
        assert_has_reads(packed(path, *options), 9 * CALLS, np.full(CALLS.shape, 20))
    assert "because PL has 4 likelihoods for 2 alleles at chr1:100:A>T" in packed(path).source
    assert "at chr1:100:A>T. Give --use reads" in refusal(path, use="likelihoods")


def test_monovars_last_column():
    assert calls_of(bp.read_genotypes(write(record("GT:AD", "0/1:5,5 ./. <1X>"), n_cells=2))) == [[1], [3]]


def test_gzip_bgzip_and_bcf(folder):
    text = gzip.decompress((FIELD / "vcf-plain-gzip" / "m.vcf.gz").read_bytes())
    (folder / "m.vcf").write_bytes(text.replace(b"##source", b"##contig=<ID=chr1>\n##source"))
    pysam.tabix_compress("m.vcf", "m.vcf.bgz")
    with (
        pysam.VariantFile("m.vcf") as source,
        pysam.VariantFile("m.bcf", "wb", header=source.header) as target,
    ):
        for each in source:
            target.write(each)
    expected = np.where(CALLS, log_odds(150, 0, 200), log_odds(0, 40, 500))
    for path in (FIELD / "vcf-plain-gzip" / "m.vcf.gz", "m.vcf", "m.vcf.bgz", "m.bcf"):
        genotypes = packed(path, FIELD / "vcf-plain-gzip" / "tree.nwk")
        np.testing.assert_allclose(genotypes.log_odds, expected)
        assert (genotypes.cells, genotypes.mutations) == (CELLS, SITES)
    for name, cause in (("m.vcf.bgz", "cut short"), ("m.bcf", "not a valid BCF")):
        (folder / name).write_bytes((folder / name).read_bytes()[:-28])
        assert cause in refusal(name)


@pytest.mark.parametrize(
    ("fields", "options", "cause"),
    [
        (record("GT:PL", "./.:. ./.:."), {}, "nothing is observed"),
        (record("GQ:PL", "9:. 9:."), {}, "no record has PL or GL or AD or GT"),
        (record("GT:PL", "0/0:0,0,0 0/0:0,0,0"), {}, "nothing is observed"),
        (record("GT", "./. ./."), ERRORS, "nothing is observed"),
        (record("AD", "5,5 9,0"), ERRORS, "no record has GT. Give --use reads with no --fp or --fn"),
        (record("GT", "0/2 0/0"), ERRORS, "GT is '0/2' for 2 alleles at 1:1:A>T"),
        (record("GT:AD", "0/1:5 0/0:0"), {}, "no DP or RD beside it at 1:1:A>T. Give --use calls"),
        (record("AD:DP", "30:20 0:9"), {}, "AD is 30, above a DP of 20"),
        (record("AD", "5,-5 9,0"), {}, "AD has '-5'"),
        (record("PL", "0,x,9 0,9,9"), {}, "PL has 'x'"),
        (record("GT", "0/1"), ERRORS, "line 3 has 10 tab-separated fields, and the header calls for 11"),
        (record("GT", "0/1 0/1 0/1"), ERRORS, "line 3 has 12 tab-separated fields"),
    ],
)
def test_bad_records(fields, options, cause):
    message = refusal(write(fields, n_cells=2), **options)
    assert (message.startswith("m.vcf: "), message.count("m.vcf"), cause in message) == (True, 1, True), (
        message
    )


def test_a_file_with_no_cells_or_no_records():
    assert "no cells" in refusal(write(["T", ".", "PASS", "AD=3"], n_cells=0))
    outcome = command("annotate", write(n_cells=2))
    assert (outcome.code, "no records" in outcome.err) == (2, True)
