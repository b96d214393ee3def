import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.reader.TextLineInputFormat;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;

/** A keyed EMA from CSV to CSV, exactly once. Arguments: input, output, checkpoint URI, alpha. */
public final class FlinkEma {
  /** Gives the sensor, the whole line and x. It splits on commas, and knows no quoting. */
  static final class Parse implements FlatMapFunction<String, Tuple3<String, String, Double>> {
    private final Tuple3<String, String, Double> row = new Tuple3<>();

    @Override
    public void flatMap(String line, Collector<Tuple3<String, String, Double>> out) {
      if (line.startsWith("sensor,")) return;
      final double x = Double.parseDouble(line.substring(line.lastIndexOf(',') + 1));
      row.setFields(line.substring(0, line.indexOf(',')), line, x);
      out.collect(row);
    }
  }

  static final class Smooth extends RichMapFunction<Tuple3<String, String, Double>, String> {
    private final double decay;
    private transient ValueState<Tuple2<Double, Double>> state;

    Smooth(double alpha) {
      decay = 1 - alpha;
    }

    @Override
    public void open(OpenContext context) {
      final ValueStateDescriptor<Tuple2<Double, Double>> sums =
          new ValueStateDescriptor<>("ema", Types.TUPLE(Types.DOUBLE, Types.DOUBLE));
      state = getRuntimeContext().getState(sums);
    }

    @Override
    public String map(Tuple3<String, String, Double> row) throws Exception {
      Tuple2<Double, Double> sums = state.value();
      if (sums == null) sums = Tuple2.of(0.0, 0.0);
      sums.setFields(sums.f0 * decay + row.f2, sums.f1 * decay + 1);
      state.update(sums);
      return row.f1 + ',' + sums.f0 / sums.f1;
    }
  }

  public static void main(String[] arguments) throws Exception {
    final Configuration settings = new Configuration();
    settings.setString("parallelism.default", "2");
    settings.setString("pipeline.object-reuse", "true");
    settings.setString("pipeline.generic-types", "false");
    settings.setString("restart-strategy.type", "none");
    settings.setString("state.backend.type", "hashmap");
    settings.setString("execution.checkpointing.interval", "1s");
    settings.setString("execution.checkpointing.dir", arguments[2]);
    final var env = StreamExecutionEnvironment.getExecutionEnvironment(settings);

    // A text file is one split, so each key's rows stay in order.
    final var source =
        FileSource.forRecordStreamFormat(new TextLineInputFormat(), new Path(arguments[0]));
    final var sink =
        FileSink.forRowFormat(new Path(arguments[1]), new SimpleStringEncoder<String>());
    env.fromSource(source.build(), WatermarkStrategy.noWatermarks(), "in")
        .flatMap(new Parse())
        .keyBy(row -> row.f0, Types.STRING)
        .map(new Smooth(Double.parseDouble(arguments[3])))
        .sinkTo(sink.build());
    env.execute();
  }
}
