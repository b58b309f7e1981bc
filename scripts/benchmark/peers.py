"""What a user would pick instead of urec. Run as `peers.py PEER LOG REPEATS`; prints JSON seconds.

Every peer has all cores, and keeps 50 neighbours for each item. Imports and start-up are not timed.
"""

import json
import os
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

# implicit has threads of its own, and asks that BLAS has none. It must be set before numpy loads.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import implicit
import numpy as np
import pandas as pd
import scipy.sparse
import similaripy

INDICATORS = ("buy", "cart", "view")
NEIGHBOURS = 50
CORES = os.cpu_count() or 1


def fastest(work: Callable[[], object], repeats: int) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeats))


def read_matrices(log: str) -> list[Any]:
    """A binary user-by-item matrix for each indicator."""
    events = pd.read_csv(log, engine="pyarrow")
    rows, users = events["user"].factorize()
    columns, items = events["item"].factorize()

    def matrix(name: str) -> Any:
        chosen = (events["event"] == name).to_numpy()
        cells = np.ones(chosen.sum(), np.float32), (rows[chosen], columns[chosen])
        return scipy.sparse.csr_matrix(cells, (len(users), len(items))).sign()

    return [matrix(name) for name in INDICATORS]


def read_blended(log: str) -> Any:
    """One matrix, for implicit, in which a secondary event counts half."""
    primary, *secondary = read_matrices(log)
    return (primary + sum(secondary) / 2).astype(np.float64).tocsr()


def pandas_load(log: str, repeats: int) -> dict[str, float]:
    return {"load": fastest(lambda: read_matrices(log), repeats)}


def similaripy_kernel(log: str, repeats: int) -> dict[str, float]:
    """Only users with a primary event count, as in urec."""
    matrices = read_matrices(log)
    buyers = matrices[0].getnnz(axis=1) > 0
    matrices = [matrix[buyers] for matrix in matrices]
    matrices = [matrix[:, matrix.getnnz(axis=0) > 0] for matrix in matrices]
    by_item = matrices[0].T.tocsr()
    cosine = partial(similaripy.cosine, k=NEIGHBOURS, shrink=5, verbose=False, num_threads=CORES)
    return {"kernel": fastest(lambda: [cosine(by_item, matrix) for matrix in matrices], repeats)}


def implicit_knn(log: str, repeats: int) -> dict[str, float]:
    """By the number of random users."""
    matrix = read_blended(log)
    model = implicit.nearest_neighbours.BM25Recommender(K=NEIGHBOURS)
    model.fit(matrix, show_progress=False)

    def recommend(count: int, repeats: int) -> float:
        users = np.random.default_rng(0).integers(matrix.shape[0], size=count)
        return fastest(lambda: model.recommend(users, matrix[users], N=20), repeats)

    return {"10000": recommend(10_000, repeats), "100000": recommend(100_000, 1)}


def implicit_als(log: str, repeats: int) -> dict[str, float]:
    matrix = read_blended(log)
    model = implicit.als.AlternatingLeastSquares(factors=64, iterations=15)
    return {"fit": fastest(lambda: model.fit(matrix, show_progress=False), repeats)}


def spark_sql(log: str, repeats: int) -> dict[str, float]:
    """Log-likelihood cross-occurrence, from events that are already cached to Parquet files."""
    from pyspark.sql import SparkSession, Window
    from pyspark.sql import functions as sql

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {"driver.memory": "10g", "ui.enabled": "false", "sql.shuffle.partitions": 4 * CORES}
    builder = SparkSession.builder.master("local[*]")
    spark = builder.config(map={f"spark.{k}": v for k, v in settings.items()}).getOrCreate()
    events = spark.read.csv(log, header=True).select("user", "event", "item").cache()
    events.count()
    is_primary = sql.col("event") == INDICATORS[0]

    def x_ln_x(*counts: Any) -> Any:
        return sum(count * sql.log(sql.greatest(count, sql.lit(1))) for count in counts)

    def train(output: str) -> None:
        buyers = events.where(is_primary).select("user")
        cells = events.join(buyers, "user", "semi").distinct().cache()
        n = cells.select("user").distinct().count()
        totals = cells.groupBy("event", "item").count()
        bought = cells.where(is_primary).selectExpr("user", "item as bought")
        bought_totals = totals.where(is_primary).selectExpr("item as bought", "count as a")
        pairs = (
            bought.join(cells, "user")
            .where(~is_primary | (sql.col("bought") != sql.col("item")))
            .groupBy("bought", "event", "item")
            .agg(sql.count("*").alias("k"))
            .join(sql.broadcast(bought_totals), "bought")
            .join(sql.broadcast(totals.withColumnRenamed("count", "b")), ["event", "item"])
        )
        k, a, b = map(sql.col, "kab")
        # Half the ratio, less a constant: the order is the same.
        score = x_ln_x(k, a - k, b - k, n - a - b + k) - x_ln_x(a, n - a, b, n - b)
        place = sql.row_number().over(Window.partitionBy("bought", "event").orderBy(score.desc()))
        ranked = pairs.select("bought", "event", "item", place.alias("place"))
        ranked.where(sql.col("place") <= NEIGHBOURS).write.parquet(output, mode="overwrite")
        cells.unpersist()

    with tempfile.TemporaryDirectory() as output:
        return {"train": fastest(lambda: train(output), repeats)}


PEERS = {
    "pandas": pandas_load,
    "similaripy": similaripy_kernel,
    "knn": implicit_knn,
    "als": implicit_als,
    "spark": spark_sql,
}

if __name__ == "__main__":
    print(json.dumps(PEERS[sys.argv[1]](sys.argv[2], int(sys.argv[3]))))
