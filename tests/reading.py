"""Reading and writing labelled files in tests."""

import csv

import openpyxl

from mabsa_tf import ReadOptions
from mabsa_tf.data.datasets import find_sources, raise_for_row_errors, read_datasets
from mabsa_tf.tasks.posts.schema import Post


def load_datasets(data, record_class=Post, **options):
    options = ReadOptions(**options)
    labelled = read_datasets(find_sources(data, options), record_class, options)
    raise_for_row_errors(labelled.errors)
    return labelled.datasets


def load_records(data, record_class=Post, **options):
    records = [record for dataset in load_datasets(data, record_class, **options) for record in dataset.records]
    return sorted(records, key=lambda record: record.text)


def write_table(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def write_workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
        for cell in book.active[book.active.max_row]:
            cell.data_type = "s" if isinstance(cell.value, str) else cell.data_type
    book.save(path)
    return path
