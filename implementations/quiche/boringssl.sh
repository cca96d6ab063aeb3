#!/bin/bash
# Builds the BoringSSL that the boring-sys crate carries, once, into /opt/boringssl.
# Left to Cargo, it would be compiled again whenever the lock file or a feature changed.
set -euo pipefail

version=5.4.0
sha256=4986392770df40d11d0d6294b0dd8399570f4a6e76d6953c7a34f7dd1defbd76

work=$(mktemp -d)
cd "$work"
cargo info --quiet "boring-sys@$version" > /dev/null
crate=$(echo "$CARGO_HOME"/registry/cache/*/"boring-sys-$version.crate")
echo "$sha256  $crate" | sha256sum --check --quiet
tar -xf "$crate" --strip-components=1

# The crate's bindings expect this patch of its own.
patch --silent -p1 -d deps/boringssl < patches/boring-pq.patch
# Packets are protected by the target `fipsmodule` and by assembly. The rest compiles in a third of
# the time with its headers parsed once, less optimisation and no debug information.
printf '#include <%s>\n' algorithm array atomic limits memory optional string_view utility \
  openssl/span.h openssl/x509.h > common.h
cat > quicker.cmake << END
function(hasten target)
  target_compile_options(\${target} PRIVATE -O1 -w)
  target_precompile_headers(\${target} PRIVATE "\$<\$<COMPILE_LANGUAGE:CXX>:$work/common.h>")
endfunction()
cmake_language(DEFER CALL hasten crypto)
cmake_language(DEFER CALL hasten ssl)
END
cmake -S deps/boringssl -B build -DCMAKE_BUILD_TYPE=Release -DBUILD_TESTING=OFF \
  -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DCMAKE_CXX_FLAGS_RELEASE='-O3 -DNDEBUG -g0' \
  -DCMAKE_PROJECT_INCLUDE="$work/quicker.cmake"
cmake --build build --parallel "$(nproc)" --target crypto ssl

install -D -t /opt/boringssl/lib build/libcrypto.a build/libssl.a
install -D -m 644 -t /notices/boringssl deps/boringssl/LICENSE
printf 'BoringSSL\t%s\t%s\n' "of boring-sys $version" "the copy in the crate boring-sys" \
  > /notices/boringssl.tsv
cp -r deps/boringssl/include /opt/boringssl/
printf '[env]\nBORING_BSSL_PATH = "/opt/boringssl"\n' > "$CARGO_HOME/config.toml"
rm -rf "$work" "$CARGO_HOME/registry"
