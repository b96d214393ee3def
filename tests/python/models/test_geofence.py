"""`geofence`, against Shapely."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from shapely.affinity import translate

import stillwell as sw
from support import stillwell


def star(random, radius):
    angles = np.linspace(0, 2 * np.pi, 30, endpoint=False)
    radii = random.uniform(radius / 2, radius, 30)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])


def wrapped(longitudes):
    return np.where(longitudes > 180, longitudes - 360, longitudes)


def zones(**boxes):
    features = [
        {"type": "Feature", "properties": {"name": name}, "geometry": box.__geo_interface__}
        for name, box in boxes.items()
    ]
    return {"type": "FeatureCollection", "features": features}


@pytest.mark.parametrize("centre", [20, 179, 181])
@pytest.mark.parametrize("wraps", [False, True])
def test_polygons_with_holes_agree_with_shapely(centre, wraps):
    random = np.random.default_rng(centre)
    one = shapely.Polygon(star(random, 8), [star(random, 3)[::-1]])
    shape = translate(shapely.MultiPolygon([one, translate(one, 0, 17)]), centre, 30)
    given = shapely.transform(shape, lambda xy: np.column_stack([wrapped(xy[:, 0]), xy[:, 1]]))
    lon, lat = random.uniform(centre - 9, centre + 9, 5000), random.uniform(20, 57, 5000)
    out = sw.Geofence(given if wraps else shape).update_many(np.column_stack([lat, wrapped(lon)]))
    inside = shapely.intersects_xy(shape, lon, lat)
    change = np.diff(inside.astype(int), prepend=int(inside[0]))
    assert 0.1 < inside.mean() < 0.9
    np.testing.assert_array_equal(out["inside"], inside)
    np.testing.assert_array_equal(out["entered"], change == 1)
    np.testing.assert_array_equal(out["left"], change == -1)


def world_grid():
    lon, lat = np.meshgrid(np.arange(-177.5, 180, 5), np.arange(-87.5, 90, 5))
    return lon.ravel(), lat.ravel()


SEAM = [(170, -10), (180, -10), (-180, -10), (-170, -10), (-170, 10), (-180, 10), (180, 10)]
WORLD = shapely.box(-180, -90, 180, 90)
ASTRIDE = shapely.box(170, -10, 190, 10)


@pytest.mark.parametrize(
    ("given", "flat"),
    [
        (shapely.box(100, -60, 290, 60), None),
        (shapely.box(-180, -60, 80, 60), None),
        (shapely.box(-130, 20, 60, 70), None),
        (shapely.box(-180, -90, 180.00000000000006, 90), None),
        (WORLD.reverse(), None),
        (WORLD - shapely.box(150, 0, 180, 30), None),
        (shapely.Polygon([(-180, -90), (180, -90), (180, -60), (0, -70), (-180, -60)]), None),
        (shapely.box(170, -10, -170, 10), ASTRIDE),
        (shapely.box(170, -10, -170, 10).reverse(), ASTRIDE),
        (shapely.Polygon([*SEAM, (170, 10)]), ASTRIDE),
        (shapely.Polygon([(170, -10), (170, 10), (180, 10), (-170, 10), (-170, -10)]), ASTRIDE),
        (shapely.box(170, -10, -180, 10).reverse(), shapely.box(170, -10, 180, 10)),
        (shapely.box(-130, -60, 130, 60) - shapely.box(-100, -10, 100, 10), None),
        (shapely.box(140, -10, -140, 10), shapely.box(140, -10, 220, 10)),
        (
            shapely.Polygon(WORLD.exterior, [shapely.box(170, -10, -170, 10).exterior]),
            WORLD - ASTRIDE - translate(ASTRIDE, -360),
        ),
    ],
)
def test_wide_rings_and_rings_across_longitude_180(given, flat):
    lon, lat = world_grid()
    flat = flat or given
    expected = shapely.intersects_xy(flat, lon, lat) | shapely.intersects_xy(flat, lon + 360, lat)
    found = sw.Geofence(given).update_many({"gpsLon": lon, "gpsLat": lat})["inside"]
    np.testing.assert_array_equal(found, expected)


def test_lists_empty_polygons_ids_and_a_byte_order_mark_are_read():
    box = shapely.box(0, 0, 2, 2)
    assert sw.Geofence([shapely.Polygon(), translate(box, 5), box]).update([1, 1]).inside
    feature = {"type": "Feature", "id": 12, "geometry": box.__geo_interface__}
    assert sw.Geofence("\ufeff" + json.dumps(feature), label="id").update([1, 1]).zone == "12"


def test_longitude_before_latitude_is_refused_in_a_stage():
    fence = sw.Geofence(shapely.box(0, 0, 2, 2))
    for operator in (fence, sw.Gps()):
        with pytest.raises(sw.UsageError, match=r'order \["Lat", "track_lng"\]'):
            sw.Pipeline(time="ts", stages={"f": operator.on("track_lng", "Lat")})


def test_a_large_document_is_cut_short_in_messages():
    disc = shapely.Point(0, 0).buffer(1, 2000)
    assert len(repr(sw.Geofence(disc))) < 200
    with sw.Pipeline(stages={"f": sw.Geofence(disc)}, store="s") as pipe:
        pipe.process({"lat": [0], "lon": [0]})
    with pytest.raises(sw.UsageError, match="another job") as caught:
        sw.Pipeline(stages={"f": sw.Geofence(translate(disc, 1))}, store="s")
    assert len(str(caught.value)) < 2000


def test_a_first_fix_is_not_an_entry_and_a_bad_fix_changes_nothing():
    fence = sw.Geofence(shapely.box(-180, 60, 180, 90))
    assert fence.update([60, 10]) == (True, False, False)
    assert fence.update([np.nan, 10]) == fence.update([91, 181]) == (None, None, None)
    assert fence.update([59, 10]) == (False, False, True)


def test_circles_are_in_metres_also_across_longitude_180_and_a_pole():
    degree = 111_195
    fence = sw.Geofence(circles=[[0, 180, degree], [89.5, 0, degree]])
    fixes = [[0, -179.01], [0, -178.99], [0.99, 180], [1.01, 180], [89.51, 180], [89.49, 180]]
    assert fence.update_many(np.array(fixes))["inside"].tolist() == [True, False] * 3


def test_a_move_between_zones_both_leaves_and_enters():
    fence = sw.Geofence(zones(a=shapely.box(0, 0, 2, 2), b=shapely.box(1, 0, 4, 2)), label="name")
    assert [fence.update([1, lon]) for lon in (0.5, 1.5, 3, 5)] == [
        (True, False, False, "a"),
        (True, False, False, "a"),
        (True, True, True, "b"),
        (False, False, True, None),
    ]


def test_a_file_is_found_beside_the_job_and_is_not_needed_afterwards():
    Path("job").mkdir()
    path = Path("job/zones.geojson")
    path.write_text(json.dumps(zones(yard=shapely.box(0, 0, 2, 2))))
    Path("job/job.toml").write_text(
        '[[stage]]\nname = "f"\nop = "geofence"\ninput = ["lat", "lon"]\n'
        'polygons = "zones.geojson"\nlabel = "name"\n'
    )
    Path("in.csv").write_text("lat,lon\n5,5\n1,1\n")
    stillwell("run", "job/job.toml", "-i", "in.csv", "-o", "out.csv", "--state", "s")
    assert pd.read_csv("out.csv").f_entered.tolist() == [False, True]
    saved = pickle.dumps(sw.Geofence(path))
    path.unlink()
    assert pickle.loads(saved).update([1, 1]).inside
    assert "yard" in stillwell("state", "sql", "s", "select zone from f").stdout
    stillwell("state", "verify", "s")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give polygons, circles or both"),
        ({"polygons": "absent.geojson"}, "cannot read absent.geojson"),
        ({"polygons": '{"type": '}, "invalid JSON"),
        ({"polygons": '{"a":' + "[" * 10**5}, "invalid JSON"),
        ({"polygons": [[0, 0], [1, 0], [1, 1]]}, "expected a GeoJSON object"),
        ({"polygons": zones(a=shapely.box(0, 0, 1, 1), b=shapely.box(0, 0, 1, 99))}, "feature 2"),
        ({"polygons": shapely.Point(1, 2)}, "no polygon"),
        ({"polygons": shapely.box(0, 100, 1, 101)}, "longitude first"),
        ({"polygons": shapely.box(0, 0, 1, 1), "label": "name"}, "no property"),
        ({"circles": [1, 2]}, "radius in metres"),
        ({"circles": [1, 2, 0]}, "positive"),
    ],
)
def test_bad_areas_are_refused(arguments, message):
    with pytest.raises(sw.UsageError, match=message):
        sw.Geofence(**arguments)
