import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.*;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/** Reads connectors with their records from stdin, and prints the records that each one's transforms hand to its sink. */
public class Transform {
  record Step(Transformation<SinkRecord> transformation, Predicate<SinkRecord> predicate, boolean negate) {}

  public static void main(String[] args) throws Exception {
    ObjectMapper json = new ObjectMapper();
    List<Object> results = new ArrayList<>();
    for (JsonNode connector : json.readTree(System.in)) {
      try {
        results.add(Map.of("records", run(connector.get("config"), connector.get("records"))));
      } catch (RuntimeException e) {
        results.add(Map.of("error", e.toString()));
      }
    }
    json.writeValue(System.out, results);
  }

  static List<Object> run(JsonNode config, JsonNode records) throws Exception {
    JsonConverter converter = new JsonConverter();
    converter.configure(below(config, "value.converter."), false);
    List<Step> steps = steps(config);
    List<Object> results = new ArrayList<>();
    for (JsonNode sent : records) {
      String topic = sent.get("topic").asText();
      SchemaAndValue key = converter.toConnectData(topic, sent.get("key").binaryValue());
      SchemaAndValue value = converter.toConnectData(topic, sent.get("value").binaryValue());
      SinkRecord record = new SinkRecord(topic, 0, key.schema(), key.value(), value.schema(), value.value(),
          sent.get("offset").asLong(), sent.get("timestamp").asLong(), TimestampType.CREATE_TIME);
      record.headers().addString(sent.get("header").asText(), "x");
      for (Step step : steps) {
        // A sink that appends makes no row of a tombstone.
        if (record != null && record.value() != null && (step.predicate == null || step.negate ^ step.predicate.test(record))) {
          record = step.transformation.apply(record);
        }
      }
      if (record != null && record.value() != null) {
        Map<String, Object> result = new HashMap<>();
        result.put("topic", record.topic());
        result.put("offset", record.kafkaOffset());
        result.put("key", plain(record.keySchema(), record.key()));
        result.put("value", plain(record.valueSchema(), record.value()));
        results.add(result);
      }
    }
    return results;
  }

  @SuppressWarnings("unchecked")
  static List<Step> steps(JsonNode config) throws Exception {
    List<Step> steps = new ArrayList<>();
    for (String alias : config.get("transforms").asText().split(",")) {
      Map<String, String> own = below(config, "transforms." + alias + ".");
      Transformation<SinkRecord> transformation = (Transformation<SinkRecord>) create(own);
      transformation.configure(own);
      Predicate<SinkRecord> predicate = null;
      if (own.containsKey("predicate")) {
        Map<String, String> its = below(config, "predicates." + own.get("predicate") + ".");
        predicate = (Predicate<SinkRecord>) create(its);
        predicate.configure(its);
      }
      steps.add(new Step(transformation, predicate, "true".equals(own.get("negate"))));
    }
    return steps;
  }

  static Object create(Map<String, String> settings) throws Exception {
    return Class.forName(settings.get("type")).getConstructor().newInstance();
  }

  static Map<String, String> below(JsonNode config, String prefix) {
    Map<String, String> settings = new HashMap<>();
    for (Map.Entry<String, JsonNode> setting : config.properties()) {
      if (setting.getKey().startsWith(prefix)) {
        settings.put(setting.getKey().substring(prefix.length()), setting.getValue().asText());
      }
    }
    return settings;
  }

  /** Spells a value as a query gives it. */
  static Object plain(Schema schema, Object value) {
    Map<Object, Object> fields = new HashMap<>();
    if (value instanceof Struct struct) {
      for (Field field : struct.schema().fields()) {
        fields.put(field.name(), plain(field.schema(), struct.get(field)));
      }
      return fields;
    }
    if (value instanceof Map<?, ?> map) {
      map.forEach((name, member) -> fields.put(name, plain(null, member)));
      return fields;
    }
    if (value instanceof Date date) {
      String pattern = switch (schema == null ? "" : schema.name()) {
        case org.apache.kafka.connect.data.Date.LOGICAL_NAME -> "yyyy-MM-dd";
        case org.apache.kafka.connect.data.Time.LOGICAL_NAME -> "HH:mm:ss.SSSSSS";
        default -> "yyyy-MM-dd'T'HH:mm:ss.SSSSSS'Z'";
      };
      return DateTimeFormatter.ofPattern(pattern).format(date.toInstant().atOffset(ZoneOffset.UTC));
    }
    return value instanceof Float single ? (Object) single.doubleValue() : value;
  }
}
