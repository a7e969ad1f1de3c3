"""Carrying labels from one of two aligned scans to the other."""

from dataclasses import replace

import numpy as np

from pointviewer import paging
from pointviewer.errors import PointViewerError
from pointviewer.geometry.neighbors import QUERY_CHUNK, kd_tree
from pointviewer.progress import Progress, in_chunks, silent
from pointviewer.project.classes import ClassSet
from pointviewer.survey.members import Members, OpenScans, files_of
from pointviewer.survey.nearby import nearest_within, regions
from pointviewer.survey.state import Survey

STAGE = "Carrying labels over"


def carried_labels(
    survey: Survey, giver: int, reach: float, open_scans: OpenScans, progress: Progress = silent
) -> tuple[np.ndarray, np.ndarray, ClassSet]:
    """Ascending rows of the other scan's file, their labels, and what those mean.

    A point gets the label of the giver's nearest, if that one is labeled and within `reach` meters.
    """
    files, taker = files_of(survey.members, open_scans), 1 - giver
    if files[taker].part is not None:
        raise PointViewerError(f"{files[taker].name}: labels go only to a whole file; save it moved first")
    cloud, _, classes = files[giver].read()
    if cloud.labels is None:
        raise PointViewerError(f"{files[giver].name}: has no labels to carry over")
    files[taker].read()  # refuses one whose points have changed
    survey = replace(survey, members=Members(member.as_vertices() for member in survey.members))
    count = len(survey.members[taker].cloud)
    labels, is_given = paging.zeros(count, cloud.labels.dtype), paging.zeros(count, bool)
    for asked, searched, step in regions(survey, [taker], [giver], reach, progress):
        tree, theirs = (
            kd_tree(survey.place(giver, searched[giver])),
            paging.take(cloud.labels, searched[giver]),
        )
        for part in in_chunks(len(asked[taker]), QUERY_CHUNK, step, STAGE):
            gaps, partners = nearest_within(tree, survey.place(taker, asked[taker][part]), reach)
            rows, given = asked[taker][part][np.isfinite(gaps)], theirs[partners[np.isfinite(gaps)]]
            labels[rows], is_given[rows] = given, ~np.isin(given, classes.unlabeled)
    rows = paging.rows_where(count, is_given.__getitem__)
    return rows, paging.take(labels, rows), classes
