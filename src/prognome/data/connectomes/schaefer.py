"""Tell apart the versions of Schaefer's atlas, which have as many parcels in other orders."""

import re
from collections.abc import Sequence

import pandas as pd

from prognome.errors import InputError, listed

_PARCEL = re.compile(
    r"[LR]H.(?:(?P<of_17>VisCent|VisPeri|TempPar|(?:SomMot|DorsAttn|SalVentAttn|Cont|Default)[ABC])"
    r"|Vis|SomMot|DorsAttn|SalVentAttn|Limbic[AB]?|Cont|Default)[\W_]"
)


def require_same_networks(nodes: pd.DataFrame, texts: Sequence[str]) -> None:
    """Schaefer's two versions have the same parcels in different orders."""
    ours, theirs = (
        set(re.findall(r"(?<!\d)(1?7)networks", " ".join(map(str, each)).lower()))
        for each in (nodes["node"], texts)
    )
    if ours and theirs and not ours & theirs:
        raise InputError(
            f"The nodes are Schaefer's in {min(ours)} networks, but {texts[0]} seems to have "
            f"{min(theirs)}, and the two versions list their parcels in different orders. For 7 "
            'networks write a name such as "schaefer400", and for 17 "schaefer400-17".'
        )


def require_same_parcels(
    labels: Sequence[str], known: Sequence[str], source: str, whose: str
) -> None:
    """Refuse Schaefer's parcels of another version than the known ones, and name the cause."""
    theirs, ours = (
        {name: found for name in names if (found := _PARCEL.search(name))}
        for names in (labels, known)
    )
    strangers = [name for name in theirs if name not in ours]
    # Every name of the 100 parcels is also among the 400, for a smaller place.
    n_left = sum(found[0].startswith("L") for found in theirs.values())
    is_coarser = 0 < 2 * n_left == len(theirs) < len(ours) and not len(theirs) % 100
    if not (is_coarser or (ours and strangers)):
        return
    their_networks, our_networks = (
        17 if any(found["of_17"] for found in each.values()) else 7 for each in (theirs, ours)
    )
    remedy = "Use the version that the files were made with"
    if their_networks != our_networks:
        cause = f"it has {their_networks} networks and not {our_networks}, in another order"
        if whose == "'nodes'":
            ending = "-17" if their_networks == 17 else ""
            remedy = f'Write nodes = "schaefer{max(round(len(theirs), -2), 100)}{ending}"'
    elif round(len(theirs), -2) != round(len(ours), -2):
        cause = f"it has {len(theirs)} parcels and not {len(ours)}"
    else:
        cause = (
            f"it has {listed(strangers, 3)}. The atlas has two versions of its names: its authors "
            "renamed and renumbered parcels in 2019, and TemplateFlow has the earlier names. So "
            "one name can mean two places"
        )
        if whose == "'nodes'":
            remedy = "Give 'nodes' the image and table that made the files, or leave it out"
    raise InputError(f"{source} is not of the same Schaefer atlas as {whose}: {cause}. {remedy}.")
