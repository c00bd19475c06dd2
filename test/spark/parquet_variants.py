"""Writes one Delta checkpoint in the codecs, page formats and encodings that other writers than Spark choose,
and a file with each type of column.

Usage: parquet_variants.py FOLDER
"""

import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

ROWS, METADATA_ROW = 3000, 2100
DELTA_ENCODINGS = {
    "metaData.id": "DELTA_LENGTH_BYTE_ARRAY",
    "metaData.configuration.key_value.key": "DELTA_BYTE_ARRAY",
    "metaData.configuration.key_value.value": "DELTA_BYTE_ARRAY",
}
VARIANTS: dict[str, dict[str, Any]] = {
    "plain": {"compression": "none", "use_dictionary": False, "write_statistics": False},
    "snappy-row-groups": {"compression": "snappy", "row_group_size": 1000},
    "gzip-small-pages": {"compression": "gzip", "data_page_size": 1, "write_batch_size": 700},
    "zstd-v2-pages": {"compression": "zstd", "data_page_version": "2.0", "write_page_checksum": True},
    "lz4-delta": {"compression": "lz4", "use_dictionary": False, "column_encoding": DELTA_ENCODINGS},
    "brotli": {"compression": "brotli"},
}


def write_types(folder: str) -> None:
    at = datetime(1969, 12, 31, 23, 59, 58, 123000)
    line = pa.struct([("sku", pa.string()), ("sizes", pa.list_(pa.int32()))])
    columns = {
        "flag": pa.array([True, False, None]),
        "small": pa.array([-3, 0, None], pa.int8()),
        "u32": pa.array([2**32 - 1, None, None], pa.uint32()),
        "u64": pa.array([2**64 - 1, None, None], pa.uint64()),
        "real": pa.array([0.1, None, None], pa.float32()),
        "price": pa.array([Decimal("-12.50"), None, None], pa.decimal128(9, 2)),
        "blob": pa.array([b"\xff", b"", None]),
        "day": pa.array([date(1969, 12, 31), None, None]),
        "clock": pa.array([time(1, 2, 3, 4000), None, None], pa.time32("ms")),
        "at": pa.array([at.replace(tzinfo=UTC), None, None], pa.timestamp("ms", "UTC")),
        "wall": pa.array([at, None, None], pa.timestamp("ns")),
        "tags": pa.array([["a", None, "b"], [], None]),
        "grid": pa.array([[[1, 2], [3]], None, None]),
        "lines": pa.array([[{"sku": "x", "sizes": [1, 2]}, {"sku": "y"}], None, [{"sizes": [3]}]], pa.list_(line)),
    }
    table = pa.table(columns)
    pq.write_table(table, f"{folder}/types.parquet", store_schema=False, row_group_size=2)
    as_spark = {"use_deprecated_int96_timestamps": True, "store_decimal_as_integer": True}
    pq.write_table(table.select(["price", "at"]), f"{folder}/int96.parquet", store_schema=False, **as_spark)


def main(folder: str) -> None:
    metadata = pa.struct([("id", pa.string()), ("configuration", pa.map_(pa.string(), pa.string()))])
    properties = [("empty", ""), ("unset", None), *((f"key{i}", f"value{i % 3}") for i in range(20))]
    rows: list[Any] = [None] * ROWS
    rows[METADATA_ROW] = {"id": "the-id", "configuration": properties}
    table = pa.table({"add": [{"size": 1}] * ROWS, "metaData": pa.array(rows, metadata)})
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, options in VARIANTS.items():
        pq.write_table(table, f"{folder}/{name}.parquet", store_schema=False, **options)
    write_types(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
