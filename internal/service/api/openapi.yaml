openapi: 3.1.0
info:
  title: weir
  version: "1"
  description: Every route only reads. Replies may gain fields, so ignore those that you do not know.
  license: {name: Apache-2.0, identifier: Apache-2.0}
servers: [{url: ../..}]
# The token is needed only where the config has one.
security: [{bearer: []}, {basic: []}, {}]

paths:
  /api/v1/status:
    get:
      operationId: getStatus
      summary: What each pipeline and check is doing, and why it is held
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/group:
    get:
      operationId: getGroup
      summary: The status of every pod that shares a consumer group with this one
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Pods"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/overview:
    get:
      operationId: getOverview
      summary: The status, with lag, freshness, checks, watches and destinations
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/pipelines/{name}/activity:
    get:
      operationId: getActivity
      summary: A pipeline's rate, lag and headroom over time, and its schema changes
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/span"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Activity"}}}}
        "400": {$ref: "#/components/responses/BadParameter"}
        "404": {$ref: "#/components/responses/NoSuchName"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/pipelines/{name}/profiles:
    get:
      operationId: listProfiles
      summary: A pipeline's profiles, freshness and drift
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/topic"
        - $ref: "#/components/parameters/total"
        - {name: expected, in: query, description: Gives each window the expected range of each measure., example: true, schema: {type: boolean}}
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/page_token"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Profiles"}}}}
        "400": {$ref: "#/components/responses/BadParameter"}
        "404": {$ref: "#/components/responses/NoSuchName"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/pipelines/{name}/failures:
    get:
      operationId: listFailures
      summary: A sample of the records that failed a rule
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/page_token"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Failures"}}}}
        "400": {$ref: "#/components/responses/BadParameter"}
        "404": {$ref: "#/components/responses/NoSuchName"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/checks:
    get:
      operationId: listChecks
      summary: What each check is doing
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Checks"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/checks/{name}/results:
    get:
      operationId: listCheckResults
      summary: A check's results
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/page_token"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Results"}}}}
        "400": {$ref: "#/components/responses/BadParameter"}
        "404": {$ref: "#/components/responses/NoSuchName"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/checks/{name}/misses:
    get:
      operationId: listMisses
      summary: A check's missed records
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/page_token"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Misses"}}}}
        "400": {$ref: "#/components/responses/BadParameter"}
        "404": {$ref: "#/components/responses/NoSuchName"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/lag:
    get:
      operationId: listLag
      summary: The latest reading of each pipeline and watch
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Readings"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/lag/{name}:
    get:
      operationId: getLag
      summary: One reading, with its partitions
      parameters:
        - $ref: "#/components/parameters/name"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Reading"}}}}
        "404": {$ref: "#/components/responses/NoSuchName"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/results:
    get:
      operationId: listDestinations
      summary: How the destinations of results fare
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Destinations"}}}}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/results/lag/{name}:
    get:
      operationId: listLagResults
      summary: Past readings of a pipeline or watch
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/page_token"
      responses:
        "200": {description: OK, content: {application/json: {schema: {$ref: "#/components/schemas/Results"}}}}
        "400": {$ref: "#/components/responses/BadParameter"}
        "404": {$ref: "#/components/responses/NoSuchName"}
        default: {$ref: "#/components/responses/Refused"}
  /api/v1/openapi.json:
    get:
      operationId: getDescription
      summary: This description
      responses:
        "200": {description: OK, content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Refused"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Prometheus metrics
      security: []
      responses:
        "200": {description: OK, content: {text/plain: {}}}
  /healthz:
    get:
      operationId: getHealth
      summary: Whether a restart would help
      security: []
      responses:
        "200": {description: It would not, content: {text/plain: {}}}
        "503": {description: A poll loop is stuck, content: {text/plain: {}}}
  /readyz:
    get:
      operationId: getReadiness
      summary: Whether every pipeline is in its consumer group
      security: []
      responses:
        "200": {description: Each is, content: {text/plain: {}}}
        "503": {description: One is starting or draining, content: {text/plain: {}}}

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic, description: "The token is the password, with any user name."}

  parameters:
    name: {name: name, in: path, required: true, schema: {type: string}, description: As in the config.}
    span: {name: span, in: query, schema: {type: string, enum: [5m, 6h], default: 5m}, description: "Samples are 2 seconds apart, or a minute."}
    topic: {name: topic, in: query, schema: {type: string}, description: Only this topic.}
    total: {name: total, in: query, schema: {type: boolean, default: false}, description: "One profile for each topic, of all its windows in the range."}
    from: {name: from, in: query, schema: {type: string}, example: 2h, description: "RFC 3339, a date, epoch milliseconds, a duration ago, or now."}
    to: {name: to, in: query, schema: {type: string}, example: now, description: "The same, and left out of the range."}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}, description: Large items make a page shorter.}
    page_token: {name: page_token, in: query, schema: {type: string}, example: "", description: The next_page_token of the page before.}

  responses:
    BadParameter:
      description: A parameter is wrong.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    NoSuchName:
      description: The config has nothing of that name.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Refused:
      description: 401 without the token, 403 for a foreign Host, 404 with the API off, 413 for a body, 503 when busy or without a readable token file.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

  schemas:
    Error:
      description: What is wrong with the request, and what to do.
      type: object
      required: [error]
      properties:
        error: {type: string}
        pipelines: {type: array, items: {type: string}}
    Status:
      description: What this process is doing.
      type: object
      required: [version, pod, reload, pipelines, checks]
      properties:
        version: {type: string}
        pod: {$ref: "#/components/schemas/Identity"}
        reload: {$ref: "#/components/schemas/Reload"}
        pipelines: {type: array, items: {$ref: "#/components/schemas/Pipeline"}}
        checks: {type: array, items: {$ref: "#/components/schemas/Check"}}
    Identity:
      description: A pod's host name, and the address at which it serves the API.
      type: object
      required: [name]
      properties:
        name: {type: string}
        address: {type: string}
    Reload:
      description: How the last reading of the config went. The count is of the reloads that have succeeded.
      type: object
      required: [succeeded, time, count]
      properties:
        succeeded: {type: boolean}
        time: {type: string, format: date-time}
        count: {type: integer}
        cause: {type: string}
        remedy: {type: string}
    Pods:
      description: This pod, and the other members of its consumer groups. With unlisted, there may be more.
      type: object
      required: [pods]
      properties:
        pods: {type: array, items: {$ref: "#/components/schemas/Pod"}}
        unlisted: {$ref: "#/components/schemas/Unknown"}
    Pod:
      description: A pod, with its status or why that is unknown. Self marks the one that gives the answer.
      type: object
      required: [name, self]
      properties:
        name: {type: string}
        address: {type: string}
        self: {type: boolean}
        status: {$ref: "#/components/schemas/Status"}
        unknown: {$ref: "#/components/schemas/Unknown"}
    Unknown:
      description: Why something could not be asked.
      type: object
      required: [cause, remedy]
      properties:
        cause: {type: string}
        remedy: {type: string}
    Pipeline:
      description: A pipeline in this process, which has all partitions while it is paused. Its lag is over the partitions where that is known.
      type: object
      required: [name, group, state, ready, lag_records, lag_seconds, buffered_bytes, outputs, troubles, topics, partitions, errors]
      properties:
        name: {type: string}
        group: {type: string}
        state: {type: string, enum: [starting, running, paused, retrying, held]}
        ready: {type: boolean}
        lag_records: {type: integer}
        lag_seconds: {type: number}
        buffered_bytes: {type: integer}
        outputs: {type: array, items: {type: string}}
        load_seconds: {type: number, description: The interval of a pipeline that uses load jobs.}
        load_jobs: {type: array, items: {$ref: "#/components/schemas/LoadJobs"}}
        targets: {type: array, items: {$ref: "#/components/schemas/Target"}}
        conflicts: {type: array, items: {$ref: "#/components/schemas/BadRecords"}}
        paths: {type: array, items: {$ref: "#/components/schemas/DivertedPath"}}
        unevaluated_rules: {type: array, items: {$ref: "#/components/schemas/UnevaluatedRule"}}
        troubles: {type: array, items: {$ref: "#/components/schemas/Trouble"}}
        topics: {type: array, items: {$ref: "#/components/schemas/Topic"}}
        partitions: {type: array, items: {$ref: "#/components/schemas/Partition"}}
        errors: {type: array, items: {$ref: "#/components/schemas/ErrorCount"}}
    UnevaluatedRule:
      description: A constraint of a schema or a contract that weir does not check.
      type: object
      required: [rule, reason]
      properties:
        topic: {type: string}
        rule: {type: string}
        reason: {type: string}
    Trouble:
      description: Something that fails now. If it is held it needs a person.
      type: object
      required: [held, error, cause, since]
      properties:
        held: {type: boolean}
        error: {type: string}
        output: {type: string}
        table: {type: string}
        topic: {type: string}
        partitions: {type: array, items: {type: integer}}
        cause: {type: string}
        remedy: {type: string}
        since: {type: string, format: date-time}
    Target:
      description: The version of its subject that a topic output writes, or 0 before its first record.
      type: object
      required: [output, subject, version]
      properties:
        output: {type: string}
        subject: {type: string}
        version: {type: integer}
        refused: {$ref: "#/components/schemas/Refusal"}
    Refusal:
      description: Why a version is not adopted.
      type: object
      required: [version, error, cause]
      properties:
        version: {type: integer}
        error: {type: string}
        cause: {type: string}
        remedy: {type: string}
    Topic:
      description: Counts since the process began.
      type: object
      required: [topic, consumed, lost, outputs]
      properties:
        topic: {type: string}
        consumed: {type: integer}
        lost: {type: integer}
        outputs: {type: array, items: {$ref: "#/components/schemas/Output"}}
    Output:
      description: What became of a topic's records at one output. Unmapped is a part of written.
      type: object
      required: [output, written, dead_letters, filtered, tombstones, already_visible, in_flight, handed_back, unmapped, bytes_written]
      properties:
        output: {type: string}
        written: {type: integer}
        dead_letters: {type: integer}
        filtered: {type: integer}
        tombstones: {type: integer}
        already_visible: {type: integer}
        bytes_written: {type: integer, description: The size of the written rows.}
        in_flight: {type: integer}
        handed_back: {type: integer}
        unmapped: {type: integer}
    Partition:
      description: An assigned partition. An offset that is not known is -1, and a lag null.
      type: object
      required: [topic, partition, committed, end, position, lag_records, lag_seconds]
      properties:
        topic: {type: string}
        partition: {type: integer}
        committed: {type: integer}
        end: {type: integer}
        position: {type: integer}
        lag_records: {type: [integer, "null"]}
        lag_seconds: {type: [number, "null"]}
    LoadJobs:
      description: One table's load jobs that ended one way, as far as this pod noted their ends.
      type: object
      required: [table, result, count]
      properties:
        table: {type: string}
        result: {type: string, enum: [succeeded, failed, refused]}
        count: {type: integer}
    ErrorCount:
      description: Errors of one kind, each retry included.
      type: object
      required: [class, error, count]
      properties:
        output: {type: string}
        class: {type: string, enum: [bad-record, passing, needs-person]}
        error: {type: string}
        count: {type: integer}
    Checks:
      description: Each check in this process.
      type: object
      required: [checks]
      properties:
        checks: {type: array, items: {$ref: "#/components/schemas/Check"}}
    Check:
      description: A check in this process. Only its owner has the last value.
      type: object
      required: [name, state, owner, lag_records, scratch_bytes, records, windows, missed]
      properties:
        name: {type: string}
        group: {type: string}
        state: {type: string, enum: [starting, standby, running, waiting, done, failing, retrying, held]}
        owner: {type: boolean}
        trouble: {$ref: "#/components/schemas/Trouble"}
        closed_through: {type: string, format: date-time}
        lag_records: {type: integer}
        scratch_bytes: {type: integer}
        records: {type: object, additionalProperties: {type: object, additionalProperties: {type: integer}}}
        windows: {type: object, additionalProperties: {type: integer}}
        missed: {type: integer}
        last: {type: object}
        last_window: {type: string, format: date-time}
        matched_ratio: {type: number}
        min_matched: {type: number}
        expect: {type: string}
        passed: {type: boolean, description: The verdict on the newest window that was complete or whose query erred.}
        error: {type: string, description: How that window's query erred.}
    Overview:
      description: All that the page needs to say what is wrong.
      type: object
      required: [version, host, time, started, reload, pipelines, checks, watches, destinations]
      properties:
        version: {type: string}
        host: {type: string}
        time: {type: string, format: date-time}
        started: {type: string, format: date-time}
        reload: {$ref: "#/components/schemas/Reload"}
        pipelines: {type: array, items: {$ref: "#/components/schemas/PipelineOverview"}}
        checks: {type: array, items: {$ref: "#/components/schemas/CheckOverview"}}
        watches: {type: array, items: {$ref: "#/components/schemas/Reading"}}
        destinations: {type: array, items: {$ref: "#/components/schemas/Destination"}}
    PipelineOverview:
      description: The scope is that of freshness. The rest is this process's.
      type: object
      required: [status, format, delivery, scope, caught_up, lag, unknown, history, bad_records, freshness]
      properties:
        status: {$ref: "#/components/schemas/Pipeline"}
        format: {type: string}
        delivery: {type: string}
        scope: {type: string, enum: [pod, group]}
        caught_up: {type: boolean}
        lag: {$ref: "#/components/schemas/Figures"}
        unknown: {type: array, items: {$ref: "#/components/schemas/Gap"}}
        history: {type: array, items: {$ref: "#/components/schemas/Sample"}}
        bad_records: {type: array, items: {$ref: "#/components/schemas/BadRecords"}}
        freshness: {type: array, items: {$ref: "#/components/schemas/Freshness"}}
        max_age_seconds: {type: number}
    CheckOverview:
      description: A check, and its newest results.
      type: object
      required: [status, scope, caught_up, results]
      properties:
        status: {$ref: "#/components/schemas/Check"}
        scope: {type: string, enum: [pod, group]}
        caught_up: {type: boolean}
        results: {type: array, items: {$ref: "#/components/schemas/Result"}}
    Activity:
      description: What a pipeline has lately done in this process.
      type: object
      required: [pipeline, history, partitions, schema_changes]
      properties:
        pipeline: {type: string}
        history: {type: array, items: {$ref: "#/components/schemas/Sample"}}
        partitions: {type: array, items: {$ref: "#/components/schemas/PartitionActivity"}}
        schema_changes: {type: array, items: {$ref: "#/components/schemas/SchemaChange"}}
        dead_letters_go_to: {type: string}
    PartitionActivity:
      description: A partition with its headroom.
      type: object
      required: [status, lag]
      properties:
        status: {$ref: "#/components/schemas/Partition"}
        lag: {$ref: "#/components/schemas/Figures"}
    Sample:
      description: Mean rates and the worst lag since the sample before. Null is as in Figures.
      type: object
      required: [time, consumed_per_second, written_per_second, dead_letters_per_second, lag_records, lag_seconds, headroom_seconds]
      properties:
        time: {type: string, format: date-time}
        consumed_per_second: {type: [number, "null"]}
        written_per_second: {type: [number, "null"]}
        dead_letters_per_second: {type: [number, "null"]}
        lag_records: {type: [number, "null"]}
        lag_seconds: {type: [number, "null"]}
        headroom_seconds: {type: [number, "null"]}
        headroom_limit: {type: string}
    SchemaChange:
      description: What was done to a table, or the version of a subject that was adopted.
      type: object
      required: [time, output, target, steps]
      properties:
        time: {type: string, format: date-time}
        output: {type: string}
        target: {type: string}
        steps: {type: array, items: {type: string}}
    DivertedPath:
      description: A path whose values, or some of them, do not go to a column of its own name.
      type: object
      required: [output, table, path, outcome, since]
      properties:
        output: {type: string}
        table: {type: string}
        path: {type: string}
        outcome: {type: string, enum: [widened, rescued, dropped]}
        column: {type: string}
        since: {type: string, format: date-time}
    BadRecords:
      description: The records with one reason at one output.
      type: object
      required: [error, count, last]
      properties:
        output: {type: string}
        error: {type: string}
        count: {type: integer}
        last: {type: string, format: date-time}
        example: {$ref: "#/components/schemas/BadRecord"}
    BadRecord:
      description: Where one is, and what is wrong with it.
      type: object
      required: [topic, partition, offset, reason]
      properties:
        topic: {type: string}
        partition: {type: integer}
        offset: {type: integer}
        reason: {type: string}
    Figures:
      description: Null is unknown, except for headroom whose limit is none.
      type: object
      required: [lag_records, lag_seconds, headroom_seconds]
      properties:
        lag_records: {type: [number, "null"]}
        lag_seconds: {type: [number, "null"]}
        headroom_seconds: {type: [number, "null"]}
        headroom_limit: {type: string}
    Gap:
      description: Why a figure is unknown.
      type: object
      required: [figure, reason, detail]
      properties:
        figure: {type: string}
        reason: {type: string}
        detail: {type: string}
        partitions: {type: integer}
    Readings:
      description: The worst first, without partitions.
      type: object
      required: [readings]
      properties:
        readings: {type: array, items: {$ref: "#/components/schemas/Reading"}}
    Reading:
      description: A consumer's lag. Null is unknown, or a time that never comes. The fields from versions_behind on are a Spark stream's.
      type: object
      required: [name, kind, time, state, lag_records, lag_seconds, headroom_seconds, catch_up_seconds, lag_offsets, lost_records, open_records, produced_per_second, consumed_per_second, unknown]
      properties:
        name: {type: string}
        kind: {type: string, enum: [pipeline, group, spark]}
        time: {type: string, format: date-time}
        state: {type: string, enum: [caught-up, behind, catching-up, falling-behind, stalled, lost, unknown]}
        group: {type: string}
        members: {type: integer}
        lag_records: {type: [number, "null"]}
        lag_seconds: {type: [number, "null"]}
        headroom_seconds: {type: [number, "null"]}
        headroom_limit: {type: string}
        measured: {$ref: "#/components/schemas/Figures"}
        catch_up_seconds: {type: [number, "null"]}
        lag_offsets: {type: [number, "null"]}
        lost_records: {type: [number, "null"]}
        open_records: {type: [number, "null"]}
        produced_per_second: {type: [number, "null"]}
        consumed_per_second: {type: [number, "null"]}
        unknown: {type: array, items: {$ref: "#/components/schemas/Gap"}}
        partitions: {type: array, items: {$ref: "#/components/schemas/PartitionLag"}}
        worst_partition: {$ref: "#/components/schemas/PartitionLag"}
        versions_behind: {type: [number, "null"]}
        producer_idle_seconds: {type: [number, "null"]}
        consumer_idle_seconds: {type: [number, "null"]}
        checkpoint: {type: string}
        batch: {type: [integer, "null"]}
        batch_pending: {type: boolean}
        sources: {type: array, items: {$ref: "#/components/schemas/Source"}}
    PartitionLag:
      description: The lag in one partition.
      type: object
      required: [topic, partition, position, start, end, lag_records, lag_seconds, headroom_seconds, headroom_at_most_seconds, lag_offsets, lost_records, open_records]
      properties:
        topic: {type: string}
        partition: {type: integer}
        position: {type: [number, "null"]}
        start: {type: [number, "null"]}
        end: {type: [number, "null"]}
        lag_records: {type: [number, "null"]}
        lag_seconds: {type: [number, "null"]}
        headroom_seconds: {type: [number, "null"]}
        headroom_limit: {type: string}
        headroom_at_most_seconds: {type: [number, "null"]}
        estimated: {type: boolean}
        lag_offsets: {type: [number, "null"]}
        lost_records: {type: [number, "null"]}
        open_records: {type: [number, "null"]}
        unknown: {type: array, items: {$ref: "#/components/schemas/Gap"}}
    Source:
      description: One of a Spark stream's inputs.
      type: object
      required: [kind, state, versions_behind, lag_seconds, headroom_seconds, producer_idle_seconds]
      properties:
        kind: {type: string, enum: [delta, kafka, other]}
        state: {type: string}
        versions_behind: {type: [integer, "null"]}
        lag_seconds: {type: [number, "null"]}
        headroom_seconds: {type: [number, "null"]}
        producer_idle_seconds: {type: [number, "null"]}
        table: {type: string}
        table_id: {type: string}
        head_version: {type: integer}
        next_version: {type: integer}
        oldest_unread: {type: string, format: date-time}
        time_from: {type: string}
        headroom_limit: {type: string}
        offsets: {type: object, additionalProperties: {type: object, additionalProperties: {type: integer}}}
        planned_offsets: {type: object, additionalProperties: {type: object, additionalProperties: {type: integer}}}
        notes: {type: array, items: {type: string}}
    Profiles:
      description: A page of profiles, newest first.
      type: object
      required: [pipeline, scope, caught_up, topics, profiles]
      properties:
        pipeline: {type: string}
        scope: {type: string, enum: [pod, group]}
        caught_up: {type: boolean}
        topics: {type: array, items: {$ref: "#/components/schemas/Freshness"}}
        profiles: {type: array, items: {$ref: "#/components/schemas/Profile"}}
        next_page_token: {type: string}
    Freshness:
      description: How a topic is doing now. Drift is absent until it has been judged.
      type: object
      required: [topic, age_seconds, stale]
      properties:
        topic: {type: string}
        newest_event: {type: string, format: date-time}
        age_seconds: {type: number}
        stale: {type: boolean}
        delay_seconds: {$ref: "#/components/schemas/Quantiles"}
        drift: {type: array, items: {$ref: "#/components/schemas/Drift"}}
        learned_seconds: {type: number}
    Profile:
      description: A topic's records in one window, or in all that were asked for.
      type: object
      required: [topic, start, end, records, newest_event, columns]
      properties:
        topic: {type: string}
        start: {type: string, format: date-time}
        end: {type: string, format: date-time}
        records: {type: integer}
        untimed: {type: integer}
        overlap: {type: integer}
        partial: {type: boolean}
        settled: {type: boolean}
        newest_event: {type: string, format: date-time}
        delay_seconds: {$ref: "#/components/schemas/Quantiles"}
        drift: {type: array, items: {$ref: "#/components/schemas/Drift"}}
        expected: {type: array, items: {$ref: "#/components/schemas/Drift"}}
        rules: {type: array, items: {$ref: "#/components/schemas/Rule"}}
        columns: {type: array, items: {$ref: "#/components/schemas/Column"}}
        groups: {type: array, items: {$ref: "#/components/schemas/Group"}}
    Column:
      description: A field, by its dotted path. Times are text.
      type: object
      required: [name, type, count, nulls]
      properties:
        name: {type: string}
        type: {type: string}
        repeated: {type: boolean}
        hidden: {type: boolean}
        count: {type: integer}
        nulls: {type: integer}
        empties: {type: integer}
        min: {type: [number, string]}
        max: {type: [number, string]}
        mean: {type: [number, string]}
        deviation: {type: number}
        non_finite: {type: integer}
        length: {$ref: "#/components/schemas/Length"}
        distinct: {type: integer}
        top: {type: array, items: {$ref: "#/components/schemas/TopValue"}}
        top_error: {type: integer}
        quantiles: {$ref: "#/components/schemas/Quantiles"}
    Length:
      description: The sizes of strings and bytes.
      type: object
      required: [count, min, max, mean]
      properties:
        count: {type: integer}
        min: {type: integer}
        max: {type: integer}
        mean: {type: number}
    TopValue:
      description: A common value.
      type: object
      required: [value, count]
      properties:
        value: {type: string}
        count: {type: integer}
    Quantiles:
      description: Percentiles.
      type: object
      required: [p1, p25, p50, p75, p95, p99]
      properties:
        p1: {type: number}
        p25: {type: number}
        p50: {type: number}
        p75: {type: number}
        p95: {type: number}
        p99: {type: number}
    Group:
      description: The records with one key. Null stands for all the groups past the cap.
      type: object
      required: [key, records, columns]
      properties:
        key: {type: [object, "null"]}
        records: {type: integer}
        columns: {type: array, items: {$ref: "#/components/schemas/Column"}}
    Drift:
      description: A measure's value, and the range that was expected. A break has the time since which it has lasted.
      type: object
      required: [measure, value, low, high]
      properties:
        measure: {type: string, enum: [volume, null_rate, empty_rate, mean]}
        column: {type: string}
        value: {type: number}
        low: {type: number}
        high: {type: number}
        since: {type: string, format: date-time}
        tentative: {type: boolean}
    Rule:
      description: How many records failed a rule.
      type: object
      required: [name, failed]
      properties:
        name: {type: string}
        failed: {type: integer}
        sample: {type: array, items: {$ref: "#/components/schemas/Failure"}}
    Failure:
      description: Where one of them is.
      type: object
      required: [partition, offset]
      properties:
        partition: {type: integer}
        offset: {type: integer}
    Results:
      description: A page of results, newest first.
      type: object
      required: [name, scope, caught_up, truncated, results]
      properties:
        name: {type: string}
        scope: {type: string, enum: [pod, group]}
        caught_up: {type: boolean}
        truncated: {type: boolean}
        truncated_through: {type: string, format: date-time}
        next_page_token: {type: string}
        results: {type: array, items: {$ref: "#/components/schemas/Result"}}
    Misses:
      description: A page of missed records, newest first.
      type: object
      required: [name, scope, caught_up, truncated, misses]
      properties:
        name: {type: string}
        scope: {type: string, enum: [pod, group]}
        caught_up: {type: boolean}
        truncated: {type: boolean}
        truncated_through: {type: string, format: date-time}
        next_page_token: {type: string}
        misses: {type: array, items: {$ref: "#/components/schemas/Result"}}
    Failures:
      description: A page of rule failures, newest first.
      type: object
      required: [name, scope, caught_up, truncated, failures]
      properties:
        name: {type: string}
        scope: {type: string, enum: [pod, group]}
        caught_up: {type: boolean}
        truncated: {type: boolean}
        truncated_through: {type: string, format: date-time}
        next_page_token: {type: string}
        failures: {type: array, items: {$ref: "#/components/schemas/Result"}}
    Result:
      description: The document that every destination gets. The fields of its value depend on its kind.
      type: object
      required: [name, tmst, time, kind, id, emitted, format, value]
      properties:
        name: {type: string}
        tmst: {type: integer}
        time: {type: string, format: date-time}
        kind: {type: string, enum: [profile, failure, check, miss, lag]}
        id: {type: string}
        group: {type: string}
        emitted: {type: string, format: date-time}
        format: {type: integer}
        value: {type: object}
    Destinations:
      description: Each destination of results.
      type: object
      required: [destinations]
      properties:
        destinations: {type: array, items: {$ref: "#/components/schemas/Destination"}}
    Destination:
      description: How one fares in this process.
      type: object
      required: [destination, written, dropped, refused, errors, queued_bytes]
      properties:
        destination: {type: string}
        written: {type: integer}
        dropped: {type: integer}
        refused: {type: integer}
        errors: {type: integer}
        queued_bytes: {type: integer}
        trouble: {$ref: "#/components/schemas/Trouble"}
        last_refusal: {$ref: "#/components/schemas/Trouble"}
        read_back: {$ref: "#/components/schemas/ReadBack"}
    ReadBack:
      description: How the reading of a results topic goes.
      type: object
      required: [caught_up, read, skipped, errors]
      properties:
        caught_up: {type: boolean}
        read: {type: integer}
        skipped: {type: object, additionalProperties: {type: integer}}
        errors: {type: integer}
        trouble: {$ref: "#/components/schemas/Trouble"}
