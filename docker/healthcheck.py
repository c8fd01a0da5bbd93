"""Exit with 0 if the service in this container is ready: healthcheck.py [PORT]"""

import os
import ssl
import sys
from http.client import HTTPConnection, HTTPSConnection

port = int(sys.argv[1]) if len(sys.argv) > 1 else 8000
connection = HTTPConnection("127.0.0.1", port, timeout=8)
if os.environ.get("RADSEEK_TLS_CERT_FILE"):
    unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # the certificate names the host, not this address
    unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
    connection = HTTPSConnection("127.0.0.1", port, timeout=8, context=unchecked)
try:
    connection.request("GET", "/readyz")
    sys.exit(0 if connection.getresponse().status == 200 else 1)
except OSError as error:
    sys.exit(f"The service does not answer: {error}")
