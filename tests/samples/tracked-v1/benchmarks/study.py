"""Each trial of the study as asv benchmarks, which `marginlab track` runs."""

from marginlab.experiments.tracking import benchmarks

globals().update(benchmarks("study.toml", __file__))
