import io
import random
import tarfile

import pytest

from skysieve.core.storage import Storage, pack_path


@pytest.mark.parametrize("sizes", [[1], [511, 20, 0], [512, 513, 0, 1024, 25_001] * 30])
def test_a_pack_is_a_plain_tar_file(tmp_path, sizes):
    storage, contents = Storage(str(tmp_path), tmp_path), list(map(random.Random(0).randbytes, sizes))
    locations = storage.write_pack(contents)
    assert storage.read_many(locations) == contents
    with tarfile.open(fileobj=io.BytesIO((tmp_path / pack_path(locations[0].pack)).read_bytes())) as pack:
        members = {member.name: pack.extractfile(member).read() for member in pack}
    wanted = contents if max(sizes) >= tarfile.BLOCKSIZE else [b"".join(contents)]
    assert members == {str(number): content for number, content in enumerate(wanted)}
