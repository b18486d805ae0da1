"""Protobuf messages with the wire format of TensorFlow's, in a private pool that it never sees.

Maps are declared as the repeated entries that they are on the wire, and keys as bytes.
"""

from functools import cache
from typing import Any

# Each message's fields, numbered from 1. A star marks a repeated field.
_MESSAGES = {
    "BytesList": ["*bytes value"],
    "FloatList": ["*float value"],
    "Int64List": ["*int64 value"],
    "Feature": ["BytesList bytes", "FloatList float", "Int64List int64"],
    "Entry": ["bytes key", "Feature value"],
    "Features": ["*Entry entries"],
    "Steps": ["*Feature steps"],
    "ListEntry": ["bytes key", "Steps value"],
    "FeatureLists": ["*ListEntry entries"],
    "Record": ["Features features", "FeatureLists lists"],  # an Example, or with lists a SequenceExample
    "Dimension": ["int64 size"],
    "Shape": ["bytes unused", "*Dimension dimensions"],
    "Tensor": ["int64 dtype", "Shape shape", "int64 version", "bytes content"],
    "LabelMapItem": ["string name", "int64 id", "string display_name"],
    "LabelMap": ["*LabelMapItem item"],
    # Protobuf merges a field that is not repeated, so many Examples parsed as one Merged give two flat lists.
    "MergedEntry": ["*bytes keys", "*bytes values"],
    "MergedFeatures": ["MergedEntry entry"],
    "Merged": ["MergedFeatures features"],
}


@cache
def _pool() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool

    file = descriptor_pb2.FileDescriptorProto(name="tfrec.proto", package="tfrec", syntax="proto3")
    kinds: Any = descriptor_pb2.FieldDescriptorProto
    for name, fields in _MESSAGES.items():
        declared = file.message_type.add(name=name)
        for number, declaration in enumerate(fields, 1):
            kind, field_name = declaration.lstrip("*").split()
            label = kinds.LABEL_REPEATED if declaration[0] == "*" else kinds.LABEL_OPTIONAL
            field = declared.field.add(name=field_name, number=number, label=label)
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".tfrec.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


@cache
def message(name: str) -> Any:
    """Returns a message's class. Most builds need none, and so do not import protobuf's descriptors."""
    from google.protobuf import message_factory

    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"tfrec.{name}"))
