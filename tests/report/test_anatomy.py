"""What the figures take from a node table, on real atlases and on tables that lack things."""

import numpy as np
import pandas as pd
import pytest

from prognome import EdgeSpace
from prognome.data.connectomes import anatomy
from prognome.plotting.chords import Ring
from prognome.readers.connectomes.node_tables import read_nodes


def space(**columns):
    nodes = pd.DataFrame(columns)
    return EdgeSpace(len(nodes), nodes if "node" in nodes else nodes.assign(node=nodes.index + 1))


def atlas(path):
    nodes = read_nodes(path, [])
    return EdgeSpace(len(nodes), nodes)


def test_shens_ring_has_mirrored_hemispheres_and_its_networks_follow_their_numbers(shared_data):
    shen = atlas(shared_data / "connectomes/atlases/shen268_nodes.csv")
    ring = Ring.of(shen)
    assert np.array_equal(np.sin(ring.angles) < 0, shen.nodes.hemisphere == "L")
    lobes = [name for name, _ in ring.arcs]
    assert lobes[:10] == lobes[:9:-1] == shen.nodes.lobe.unique().tolist()
    assert all(set(shen.nodes.lobe[nodes]) == {name} for name, nodes in ring.arcs)
    assert np.array_equal(anatomy.networks(shen).codes + 1, shen.nodes.network_id.astype(int))
    assert anatomy.with_region_names(shen).names[0] == "R OrbFrontal (11), node 1"


def test_schaefers_names_and_x_give_the_sides_of_its_column(shared_data):
    nodes = atlas(shared_data / "connectomes/atlases/schaefer100_7networks_nodes.csv").nodes
    for kept in (["node"], ["x", "y", "z"]):
        assert anatomy.hemispheres(space(**nodes[kept])).tolist() == nodes.hemisphere.tolist()
    assert list(anatomy.networks(space(**nodes)).categories[:3]) == ["Vis", "SomMot", "DorsAttn"]


@pytest.mark.parametrize(
    ("columns", "sides"),
    [
        ({"node": ["SFG_L", "ctx-rh-insula", "Left-Putamen", "Vermis"]}, ["L", "R", "L", ""]),
        ({"Side": ["right", "LH"], "node": ["a_L", "a_R"]}, ["R", "L"]),
        ({"x": [-2, 1, 3], "y": 0, "z": 0}, None),  # regions that span both hemispheres
        ({"x": [20, 45, 70], "y": 0, "z": 0}, None),  # voxels, not millimetres
        ({"node": list("klmnopqr")}, None),
    ],
)
def test_sides_are_given_only_where_the_table_shows_them(columns, sides):
    found = anatomy.hemispheres(space(**columns))
    assert (found if found is None else found.tolist()) == sides


def test_numbered_networks_are_in_order_and_nodes_without_one_come_last():
    found = anatomy.networks(space(network=["n/a", "net 10", "net 2"]))
    assert list(found.categories) == ["net 2", "net 10", "n/a"]


@pytest.mark.parametrize(
    ("columns", "colours"),
    [
        ({"Color": ["ff0000", "ff0000", "navy"]}, {"a": "#ff0000", "b": "navy"}),
        ({"R": [255, 255, 0], "G": 0, "B": [0, 0, 16]}, {"a": "#ff0000", "b": "#000010"}),
        ({"colour": ["red", "blue", "green"]}, {}),  # those of the nodes
        ({"colour": ["1", "1", "2"]}, {}),  # BrainNet Viewer's codes
    ],
)
def test_a_tables_colours_are_used_if_they_are_those_of_its_networks(columns, colours):
    assert anatomy.network_colours(space(network=list("aab"), **columns)) == colours
