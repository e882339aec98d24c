import subprocess
import sys
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet

ROOT = Path(__file__).parents[2]


def test_the_shipped_descriptors_are_what_the_proto_files_compile_to(tmp_path):
    compiled, shipped = tmp_path / "descriptors.binpb", ROOT / "tfrcodec" / "example" / "descriptors.binpb"
    arguments = [
        "-Iproto",
        f"--descriptor_set_out={compiled}",
        "feature.proto",
        "example.proto",
        "tensor.proto",
    ]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *arguments], cwd=ROOT, check=True)

    expected, found = (FileDescriptorSet.FromString(path.read_bytes()) for path in (compiled, shipped))
    assert found == expected, "compile them again, with the command in CONTRIBUTING.md"
    assert {file.name for file in found.file} == {path.name for path in (ROOT / "proto").glob("*.proto")}
