"""The bridge to SpikeInterface, which stays lazy both ways."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from probeinterface import Probe
from spikeinterface.core import BaseRecording, BaseRecordingSegment

from ._arrays import DTYPES
from ._chain import Chain
from ._containers import Coordinate, Labels
from ._errors import ConfigError
from ._labelling import before_stages, descent, labels_of
from ._options import core_flags
from ._recording import Recording, recording_of

_MICROVOLTS = {"uV": 1.0, "µV": 1.0, "microvolts": 1.0, "mV": 1e3, "V": 1e6, "volts": 1e6}
_METRES = {"um": 1e-6, "mm": 1e-3, "m": 1.0}
_CALIBRATION = ["gain_to_uV", "offset_to_uV", "gain_to_physical_unit", "offset_to_physical_unit", "physical_unit"]


class _Traces:
    """One segment, as an array [sample, vector] to slice."""

    def __init__(self, recording: Any) -> None:
        self.recording, self.dtype = recording, np.dtype(recording.get_dtype())
        self.shape = (recording.get_num_samples(), recording.get_num_channels())

    def __getitem__(self, key: tuple[Any, ...]) -> NDArray[Any]:
        rows, channels = key[0], self.recording.channel_ids[key[1]]
        return self.recording.get_traces(start_frame=rows.start, end_frame=rows.stop, channel_ids=channels)


def _positions(recording: Any) -> NDArray[np.float64] | None:
    """In metres."""
    if not recording.has_probe():
        return None
    probe = recording.get_probes()[0]
    return np.array(recording.get_channel_locations(axes="xyz"[: probe.ndim]), float) * _METRES[probe.si_units]


def _sites(recording: Any) -> dict[str, Any]:
    """As input keys."""
    groups = recording.get_channel_groups()
    if groups is not None and groups.dtype.kind not in "iu":
        groups = np.unique(groups.astype(str), return_inverse=True)[1]
    sites = {"positions": _positions(recording), "groups": groups}
    return {key: values for key, values in sites.items() if values is not None}


def _set_sites(recording: Any, info: dict[str, Any]) -> None:
    """A source's own probe and names of groups stay, where they are still true."""
    own = _sites(recording)
    positions = np.array([info[key] for key in ("position_x", "position_y", "position_z") if key in info]).T
    groups = np.array(info.get("group", []), int)
    if positions.size > 0 and not np.array_equal(positions, own.get("positions", [])):
        if len(np.unique(positions, axis=0)) == len(positions):  # A probe's contacts cannot share a place.
            recording.set_probe(_probe(positions, groups))
        elif recording.has_probe():
            recording.remove_probe()
    if groups.size > 0 and not np.array_equal(groups, _sites(recording).get("groups", [])):
        recording.set_channel_groups(groups)
    if "sampling_delay" in info:
        recording.set_property("inter_sample_shift", np.array(info["sampling_delay"]) * recording.sampling_frequency)


def _probe(positions: NDArray[np.float64], groups: NDArray[Any]) -> Probe:
    count, given = positions.shape
    probe = Probe(ndim=max(given, 2), si_units="um")
    places = np.pad(np.round(positions * 1e6, 6), [(0, 0), (0, probe.ndim - given)])
    planes = np.tile(np.eye(2, probe.ndim), (count, 1, 1))
    probe.set_contacts(places, plane_axes=planes, shank_ids=groups if groups.size > 0 else None)
    probe.set_device_channel_indices(np.arange(count))
    return probe


def unpack(recording: Any) -> tuple[_Traces, Labels]:
    if recording.get_num_segments() != 1:
        raise ConfigError("the recording has several segments; take one with select_segments, or call a Pipeline on it")
    labels = Labels(("time", "channel"), {"channel": Coordinate(("channel",), recording.channel_ids.astype(object))})
    if recording.has_time_vector():
        labels.coordinates["time"] = Coordinate(("time",), recording.get_times(), "s")
    else:
        labels.keys = {"sample_rate": recording.get_sampling_frequency(), "sample_start": recording.get_start_time()}
    labels.keys |= _sites(recording)
    if recording.has_scaleable_traces():
        labels.unit = "uV"
        labels.scale, labels.offset = recording.get_channel_gains().tolist(), recording.get_channel_offsets().tolist()
    return _Traces(recording), labels


class _Segment(BaseRecordingSegment):
    def __init__(self, recording: Recording, flags: dict[str, Any], stamps: Coordinate | None) -> None:
        """A source's time for each sample is kept, jitter and all."""
        axis = recording._description.axes["sample"]
        if stamps is not None:
            super().__init__(time_vector=stamps.values)
        elif axis.even and axis.step:
            super().__init__(sampling_frequency=1 / axis.step, t_start=axis.start or None)
        else:
            super().__init__(time_vector=axis.coordinates())
        self._recording, self._flags, self._samples = recording, flags, axis.size

    def get_num_samples(self) -> int:
        return self._samples

    def get_traces(self, start_frame: Any = None, end_frame: Any = None, channel_indices: Any = None) -> NDArray[Any]:
        roles = self._recording.axes
        channels = slice(None) if channel_indices is None else channel_indices
        keys = {"frame": 0, "sample": slice(start_frame, end_frame), "vector": channels}
        traces = self._recording._part(tuple(keys[role] for role in roles), self._flags)
        if "vector" not in roles:
            return traces[:, None][:, channels]
        return traces if roles.index("sample") < roles.index("vector") else traces.T


class FramepipeRecording(BaseRecording):
    """SpikeInterface pickles it as the arguments of its constructor."""

    def __init__(self, segments: list[Recording], flags: dict[str, Any], parent: Any = None) -> None:
        first = segments[0]
        planned = first._planned_for(flags)
        found = planned.description
        samples, vectors = found.axes["sample"], found.axes["vector"].size
        timed = "sample" in found.roles and samples.unit == "s"
        if found.axes["frame"].size > 1 or not timed or samples.step is None or samples.step <= 0:
            raise ConfigError(
                "SpikeInterface takes one frame of samples going forward in time; give sample_rate, or use fewer stages"
            )
        source = before_stages(first)
        channels, labels = descent(first, "vector", source), first._source.labels
        names: Any = source.vector_names
        if labels is not None and "channel" in labels.coordinates:
            names = labels.coordinates["channel"].values.tolist()
        named = len(names) > 0 and channels.points is not None and not channels.regridded
        ids = np.array(names)[channels.points] if named else np.arange(vectors)
        named = named and len(set(ids)) == vectors
        super().__init__(1 / samples.step, ids if named else np.arange(vectors), DTYPES[found.code])
        for i, segment in enumerate(segments):
            stamped = parent is not None and parent.has_time_vector(i)
            stamps = labels_of(segment).coordinates.get("time") if stamped else None
            self.add_recording_segment(_Segment(segment, flags, stamps))
        if parent is not None and named:
            whole = isinstance(channels.points, slice)
            kept = parent if whole else parent.select_channels(parent.channel_ids[channels.points])
            kept.copy_metadata(self, skip_properties=_CALIBRATION)
        _set_sites(self, json.loads(planned.core.info()))
        if found.unit in _MICROVOLTS:
            self.set_channel_gains(_MICROVOLTS[found.unit])
            self.set_channel_offsets(0.0)
        self._kwargs = {"segments": segments, "flags": flags, "parent": parent}
        self._serializability["json"] = False


def apply(chain: Chain, recording: Any, keys: dict[str, Any], flags: dict[str, Any]) -> FramepipeRecording:
    count = recording.get_num_segments()
    segments = [recording] if count == 1 else [recording.select_segments([i]) for i in range(count)]
    return convert([recording_of(segment, chain, keys) for segment in segments], flags, recording)


def convert(segments: list[Recording], flags: dict[str, Any], parent: Any = None) -> FramepipeRecording:
    core_flags(flags)  # A wrong flag shows now, and not with the first traces.
    return FramepipeRecording(segments, flags, parent)
