from skysieve.ensembles.scoring import AFTER_SCORING, entries_scored
from skysieve.items.aliases.sources import aliases_forgotten
from skysieve.items.entries import entries_ending
from skysieve.items.mending import contents_mended
from skysieve.orbits.kind import Orbits
from skysieve.orbits.objects.rows import MEASURES, beside_scores
from skysieve.orbits.objects.tabulating import forget_terms, outdate, outdate_mended, outdate_scored, tabulate
from skysieve.transfer.exports.scores import MORE_COLUMNS, MoreColumns

aliases_forgotten.listen(forget_terms)
contents_mended.listen(outdate_mended)
entries_ending.listen(outdate)
entries_scored.listen(outdate_scored)
AFTER_SCORING.append(tabulate)
MORE_COLUMNS[Orbits.name] = MoreColumns(["full_name", *MEASURES], beside_scores)
