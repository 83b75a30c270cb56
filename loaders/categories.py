"""Broad categories of title families, from Table 3 of the HyperDAM paper. They describe titles, not objects."""

from hotc_modal.names import title_family

UNLISTED = "Not in the paper's table"
CATEGORIES = {
    "Vehicles and traffic": (
        "automobile bicycle bus car dashcam drive excavator high_car high_truck l_car motorcycle rainystreet rccar "
        "surround_car taxi toy_car truck"
    ),
    "People and human activity": (
        "athlete face foot hand head high_person high_rider l_basketball_person l_person l_runner pedestrain "
        "pedestrian people player rider s_jump s_person s_runner s_walker s_warmup student surround_person trucker "
        "walker worker"
    ),
    "Sports and balls": (
        "badminton ball ball_holder basketball football high_playground l_basketball pingpong playground pool "
        "s_soccer s_volleyball snow_table_tennis snow_tennis"
    ),
    "Animals": "ant bee cat dog duck kangaroo turkey",
    "Vegetation and food": (
        "apple coke cranberries dryleaf fake_orange flower folium forest fruit grove herbs leaf leaves moss oranges "
        "real_pear setaria vegetation"
    ),
    "Toys and tabletop games": (
        "ball&mirror card cards dice doll domino marble marblerun mirror_egg poker rubber_duck rubik snow_card toy "
        "yo_yo"
    ),
    "Everyday objects": (
        "backpack balloon board book bracelet clamp clip cloth coin cup earphone_case glass glass_cup hat headset "
        "keyboard officechair officefan paper paper_crane paper_frog pen pills plastic_cups receipts redbag whitecup"
    ),
    "Medical scenes": "esophagectomy heartsurgery",
    "Aerial and illuminated scenes": "drone dronecam droneshow partylights",
    "Other scenes and objects": "bytheriver campus jelly park shadow stone",
}
_BY_FAMILY = {family: name for name, families in CATEGORIES.items() for family in families.split()}


def category(title: str) -> str:
    """Give the category of a video's title, such as `Vehicles and traffic` for `car3`."""
    return _BY_FAMILY.get(title_family(title), UNLISTED)
