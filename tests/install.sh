#!/usr/bin/env bash
# Install bpe-fast in a new environment, and run a study of the sample from an empty folder.
#   tests/install.sh wheel|git [more arguments of pip install]
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"${PYTHON:-python3}" -m venv ${VENV_OPTIONS:-} "$scratch/environment"
export PATH="$scratch/environment/bin:$PATH"
unset PYTHONPATH

if [ "$1" = git ]; then
    package="git+file://$checkout"
else
    # From a copy, so that no file left by an earlier build gets into the wheel.
    mkdir "$scratch/source"
    (cd "$checkout" && cp -r bpe_fast data_prep experiments gpt LICENSE README.md pyproject.toml setup.cfg "$scratch/source")
    pip wheel --quiet --no-deps --wheel-dir "$scratch" "$scratch/source"
    package=$(echo "$scratch"/*.whl)
fi
pip install --quiet --no-compile "$package" "${@:2}"

mkdir "$scratch/empty"
cd "$scratch/empty"
bpe-fast corpus --sample
bpe-fast sweep corpus.arrow --vocab-sizes 512,1024 --steps 10 --held-out-bytes 10000
bpe-fast generate study/runs/*-512-* --prompt "Ἐν ἀρχῇ" --tokens 20
echo '<TEI><text><body><p>arma virumque cano</p></body></text></TEI>' > a.xml
bpe-fast train a.xml --vocab-size 260
test -s study/report.html
python -V
pip list --format freeze 2>/dev/null | grep -E '^(bpe.fast|numba|tokenizers|torch)=='
