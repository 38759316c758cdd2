# The service runs every .yaml file and Flink .sql job in this folder. /usr/share/doc/sidereal/docs/configuration.md has every key.
#
#   sidereal check /etc/sidereal        finds what is wrong, and says how to mend it
#   systemctl enable --now sidereal     starts the service, now and at boot
#   systemctl reload sidereal           applies an edit
#   sidereal status                     says how it is doing

# The job's identity: under another name it reads everything again.
name: main

source:
  pulsar:
    url: pulsar://localhost:6650
    admin_url: http://localhost:8080
    # As in [persistent://public/default/shop.public.orders]. The service does not start without one.
    topics: []
  format: debezium-json

# Keep one sink, or both.
sinks:
  starrocks:
    load_url: [http://localhost:8030]
    query_url: localhost:9030
    database: cdc
    user: root
    # A file in this folder that only root need read. The unit passes it on as a credential.
    # password_file: starrocks-password
  lake:
    # Or s3://bucket/prefix.
    url: /var/lib/sidereal/lake
    database: cdc
