"""What the columns of a feature matrix stand for. ``SPACES`` is the catalogue of kinds."""

from prognome.data.spaces.base import Space, tasks_of
from prognome.data.spaces.edges import EdgeSpace
from prognome.data.spaces.maps import MapSpace, SurfaceSpace, VertexSpace, VoxelSpace
from prognome.data.spaces.table import PredictorSpace, TableSpace

SPACES = (EdgeSpace, VoxelSpace, SurfaceSpace, VertexSpace, TableSpace, PredictorSpace)

__all__ = [
    "SPACES",
    "EdgeSpace",
    "MapSpace",
    "PredictorSpace",
    "Space",
    "SurfaceSpace",
    "TableSpace",
    "VertexSpace",
    "VoxelSpace",
    "tasks_of",
]
