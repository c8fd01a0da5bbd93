#!/bin/sh
# Start Debian's Orthanc with DICOMweb and one user, keeping its files in the working directory.
set -eu
: "${RADSEEK_PACS_USER:?}" "${RADSEEK_PACS_PASSWORD:?set it to a long random secret}"
umask 077
config=$(mktemp --suffix .json)
jq -n --arg storage "$PWD" '{
    StorageDirectory: $storage,
    Plugins: ["/usr/share/orthanc/plugins/libOrthancDicomWeb.so"],
    DicomServerEnabled: false,
    RemoteAccessAllowed: true,
    AuthenticationEnabled: true,
    RegisteredUsers: {(env.RADSEEK_PACS_USER): env.RADSEEK_PACS_PASSWORD},
    DefaultEncoding: "Utf8"
}' >"$config"
exec Orthanc "$config"
