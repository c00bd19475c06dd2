kafka: {brokers: [localhost:9092]}
bigquery: {project: acme, dataset: events}
pipelines:
  - name: app
    topics: [app]
    format: json
    outputs:
      - table: a
        columns:
          types:
            a: {type: TIMESTAMP, unit: sec}
            b: {type: TIMESTAMP, format: yyyy-MM-dd}
            c: {type: TIMESTAMP, format: "%Y-%m-%d %H:%m"}
            d: {type: TIMESTAMP, format: "%F %I:%M", zone: EST}
            e: {type: TIMESTAMP, format: "%F %T %Z", zone: Europe/Pariss}
            f: {type: DATE, format: "%Y-%M-%d"}
            g: {type: TIME, format: "%F %T", zone: UTC}
            h: {type: TIME, unit: d, format: "%H.%q"}
            i: {type: STRING, unit: s}
            j: {unit: s}

# Findings:
# weir.yaml:11:40: "unit" must be d, s, ms, us or ns, not "sec"
# weir.yaml:12:42: the format has no year; write it as for strftime, as in "%d/%m/%Y %H:%M"
# weir.yaml:13:42: the format gives the month twice, as %m and %m (%m is the month, and %M the minute)
# weir.yaml:14:42: %I counts 12 hours and needs %p for AM or PM, while %H counts 24 and goes without
# weir.yaml:14:60: "EST" is not a zone; use a name such as Europe/Paris, an offset such as "+05:30", or UTC
# weir.yaml:15:42: %Z would be a guess, since names such as CST mean several zones; use %z, or write the name out and set zone
# weir.yaml:15:60: "Europe/Pariss" is not a zone; use a name such as Europe/Paris, an offset such as "+05:30", or UTC
# weir.yaml:16:37: the format gives the day, and not the month (%m is the month, and %M the minute)
# weir.yaml:17:37: a TIME's format has an hour, and neither a date nor an offset, as in "%H:%M:%S"
# weir.yaml:17:52: "zone" needs a date, which a TIME lacks; remove it
# weir.yaml:18:35: a TIME counts from midnight, in s, ms, us or ns
# weir.yaml:18:46: %q is not a directive that weir reads; use %Y %y %m %b %B %d %e %j %a %A %H %I %p %M %S %f %z %F %T or %%
# weir.yaml:19:37: "unit" is for the types TIMESTAMP, DATETIME, DATE and TIME; remove it
# weir.yaml:20:13: "type" is missing; name the column's type, such as TIMESTAMP
