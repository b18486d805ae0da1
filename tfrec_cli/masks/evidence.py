"""The survey of a build's masks, as its options and its class file ask for it to be read."""

from collections.abc import Iterable

from tfrec_cli.classes.table import IGNORED, ClassTable
from tfrec_cli.masks.conventions import DARKEST_COLOUR, SMALL_ID_BELOW, channel_colour, id_channel, indices_are_ids
from tfrec_cli.masks.options import MaskOptions
from tfrec_cli.masks.stats import MaskSurvey
from tfrec_cli.masks.values import COLOUR, WHITE, brightness, colour_key, key_colour


class Evidence:
    """Settles what the keys of a coding stand for (palette indices, or what pixels show), and which are ignored."""

    def __init__(self, survey: MaskSurvey, options: MaskOptions, table: ClassTable | None) -> None:
        self.survey, self.mode, self.table = survey, options.mask_values, table
        self.earlier = table.mask_coding if table else None
        self.named = len(table.names) if table else 0
        listed = {colour_key(colour): id_ for colour, id_ in (table.colour_ids() if table else {}).items()}
        self.listed = {key: id_ for key, id_ in listed.items() if id_ != IGNORED}  # the class file's colours
        self.looks = dict(survey.index_keys)  # the key that each used palette index shows

        values = {item for item in options.ignore if isinstance(item, int)}
        shades = {colour_key(item) for item in options.ignore if not isinstance(item, int)}
        if table and table.value_ids.get(-1) == IGNORED and -1 in survey.seen.pixels:
            values.add(-1)
        # A remapping table gives the values of grey masks, so the colours of its ignored rows do not apply there.
        if not (table and table.remaps and max(survey.seen.pixels) < COLOUR):
            shades |= listed.keys() - self.listed.keys()

        by_index = survey.palettes_agree and self._reads_indices(values, shades)
        self.by_index, self.palette_in_doubt = by_index is not False, by_index is None
        self.one_bit_ids = survey.one_bit_white > 0 and (self.mode == "keep" or self._others_hold_0_and_1())
        self.histogram = survey.indices if self.by_index else survey.seen
        if self.one_bit_ids:
            self.histogram = survey.with_one_bit_as_stored()
        if self.by_index:
            shades = {index for index, look in self.looks.items() if look in shades}
        self.ignored = values | shades

        self.channel = self._id_channel(self.histogram.pixels.keys() - self.ignored)
        self.ignored |= {self.key_of(value) for value in values if 0 <= value <= WHITE}
        self.keys = sorted(self.histogram.pixels.keys() - self.ignored)
        self.coloured = self.channel is None and any(key >= COLOUR for key in self.keys)

    @property
    def origin(self) -> str | None:
        return self.table.origin if self.table else None

    @property
    def painted(self) -> bool:
        """Whether the keys are the indices of a colour palette, which nobody takes for greys."""
        return self.by_index and any(self.looks[key] >= COLOUR for key in self.keys)

    def key_of(self, value: int) -> int:
        """Returns the key that holds a value, which differs from it only where one channel holds the ids."""
        return value if self.channel is None else colour_key(channel_colour(self.channel, value))

    def value_of(self, key: int) -> int:
        return key if self.channel is None else key_colour(key)[self.channel]

    def _reads_indices(self, values: set[int], shades: set[int]) -> bool | None:
        """Returns whether agreeing palette indices are read, and not what they show. None means doubt."""
        if self.mode == "nearest":
            return False
        used = {index: look for index, look in self.looks.items() if index not in values and look not in shades}
        usual = indices_are_ids(self.looks, self.survey.colours if self.survey.same_palettes else ())
        if self.mode == "binary":
            return bool(usual) and self._paints_ids_on_black()
        if self.mode != "auto":
            return usual is not False
        if self.earlier and (self.earlier.threshold or any(key >= COLOUR for key in self.earlier.ids)):
            return False
        if not self.listed:
            return usual
        # A class file's colours outrank the indices, unless they say the same or the palette is only greys.
        if all(index == WHITE or self.listed.get(look) == index for index, look in used.items()):
            return not (self.table and self.table.remaps)
        colours = (self.table and self.table.colours) or ()
        if all(index == WHITE or colours[index : index + 1] == (key_colour(look),) for index, look in used.items()):
            return True  # classes that share a colour differ only by index
        greys = all(look < COLOUR for look in used.values()) and not self.listed.keys() >= set(used.values())
        return usual if greys else False

    def _paints_ids_on_black(self) -> bool:
        """Returns whether the palette shows small ids in colours, of which a cut would erase the darker."""
        shown = [look for index, look in self.looks.items() if index]
        are_ids = self.looks.get(0) == 0 and max(self.looks.keys() - {WHITE}) < SMALL_ID_BELOW
        are_colours = max(shown, default=0) >= COLOUR and min(map(brightness, shown)) >= DARKEST_COLOUR
        return are_ids and are_colours and not self.survey.seen.blends

    def _others_hold_0_and_1(self) -> bool:
        """Returns whether the masks beside the 1-bit ones mark objects with 1 too, and not with white."""
        pixels = self.survey.seen.pixels
        return pixels.keys() - {0} == {1, WHITE} and pixels[WHITE] == self.survey.one_bit_white

    def _id_channel(self, keys: Iterable[int]) -> int | None:
        keys = set(keys)
        if self.mode == "keep":
            return id_channel(keys, WHITE)
        if self.mode == "binary":
            return id_channel(keys)
        as_colours = self.mode != "auto" or self.listed.keys() >= keys or (self.earlier and self.earlier.ids)
        return None if as_colours else id_channel(keys, SMALL_ID_BELOW)
