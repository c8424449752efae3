ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
RUN mkdir -p /usr/share/man/man1 \
 && apt-get update \
 && apt-get install -y --no-install-recommends openjdk-17-jdk-headless maven binutils
WORKDIR /build
COPY .mvn .mvn
COPY pom.xml .
COPY frontend/src frontend/src
COPY src/main src/main
RUN mvn -q -B -DskipTests package
# A runtime with only the modules that the jar uses.
RUN jlink --strip-debug --no-man-pages --no-header-files --compress=2 --output /runtime --add-modules \
    java.se,jdk.crypto.ec,jdk.httpserver,jdk.jfr,jdk.management,jdk.net,jdk.unsupported,jdk.zipfs

FROM ${BASE}
COPY --from=build /runtime /opt/java
COPY --from=build /build/target/pgquiver.jar /opt/pgquiver.jar
RUN install -d -o 10001 -g 0 -m 0770 /data
USER 10001
# The rest of the container's limit is for network buffers, QUIC's state and the JVM itself.
ENV JDK_JAVA_OPTIONS="-XX:MaxRAMPercentage=50 -XX:+UseG1GC -XX:MaxGCPauseMillis=10 -XX:+ExitOnOutOfMemoryError" \
    PGQUIVER_DATA_DIR=/data \
    PGQUIVER_LISTEN_HOST=0.0.0.0 \
    LANG=C.UTF-8
VOLUME /data
EXPOSE 6432/tcp 6433/udp 8080/tcp
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["/opt/java/bin/java", "-Xmx32m", "-XX:TieredStopAtLevel=1", "-jar", "/opt/pgquiver.jar", "health"]
ENTRYPOINT ["/opt/java/bin/java", "-jar", "/opt/pgquiver.jar"]
CMD ["serve"]
