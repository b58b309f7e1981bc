"""Times urec beside its peers, and prints each figure with its ratio and its target.

From the repository's root, on Linux with wrk and GNU time (and Java 17 for Spark):

    pip install --requirement scripts/benchmark/requirements.txt
    python -m scripts.benchmark --cluster http://127.0.0.1:9200
    python -m scripts.benchmark import train --events 1000000

It exits with 1 if a suite fails. A missed target is only reported.
"""
