// Package connect compares the rows of imported configs with those that Kafka Connect's and
// Debezium's own transforms give. It needs -tags interop, Java, and the jars that .ci/install fetches.
package connect
