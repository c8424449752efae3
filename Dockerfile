ARG BASE=debian:bookworm-slim
ARG JDK=eclipse-temurin:25-jdk

FROM ${BASE} AS build
RUN mkdir -p /usr/share/man/man1 \
 && apt-get update \
 && apt-get install -y --no-install-recommends openjdk-17-jdk-headless maven
WORKDIR /build
COPY .mvn .mvn
COPY pom.xml .
COPY frontend/src frontend/src
COPY src/main src/main
RUN mvn -q -B -DskipTests package

# A runtime with only the modules that the jar uses, and the jar unpacked, as the AOT cache needs it.
FROM ${JDK} AS runtime
COPY --from=build /build/target/pgquiver.jar .
RUN java -Djarmode=tools -jar pgquiver.jar extract --destination /unpacked \
 && jlink --strip-java-debug-attributes --no-man-pages --no-header-files --output /runtime --add-modules \
    java.se,jdk.httpserver,jdk.jfr,jdk.management,jdk.net,jdk.unsupported,jdk.zipfs

# Without jdk.jfr, a running JVM takes no compiler directives.
FROM ${JDK} AS edge-runtime
RUN jlink --strip-java-debug-attributes --no-man-pages --no-header-files --generate-cds-archive \
    --output /runtime --add-modules java.logging,java.naming,jdk.httpserver,jdk.jfr,jdk.management,jdk.unsupported \
 && rm /runtime/lib/server/classes_*.jsa

FROM ${BASE} AS edge
COPY --from=edge-runtime /runtime /opt/java
COPY --from=build /build/target/pgquiver-edge.jar /opt/
ENV JDK_JAVA_OPTIONS="-XX:MaxRAMPercentage=50 -XX:+UseSerialGC -XX:+ExitOnOutOfMemoryError" \
    LANG=C.UTF-8
USER 10001
EXPOSE 5433/tcp
HEALTHCHECK --interval=15s --timeout=10s --start-period=10s \
    CMD ["/opt/java/bin/java", "-Xmx32m", "-XX:TieredStopAtLevel=1", "-cp", "/opt/pgquiver-edge.jar", \
    "dev.pgquiver.tools.cli.HealthCommand", "--port=5433"]
ENTRYPOINT ["/opt/java/bin/java", "--sun-misc-unsafe-memory-access=allow", "-jar", "/opt/pgquiver-edge.jar"]

# The last stage is what a build without --target gives.
FROM ${BASE} AS appliance
COPY --from=runtime /runtime /opt/java
COPY --from=runtime /unpacked /opt
# The rest of the container's limit is for network buffers, QUIC's state and the JVM itself.
ENV JDK_JAVA_OPTIONS="-XX:MaxRAMPercentage=50 -XX:+UseG1GC -XX:MaxGCPauseMillis=10 -XX:+ExitOnOutOfMemoryError" \
    PGQUIVER_DATA_DIR=/data \
    PGQUIVER_LISTEN_HOST=0.0.0.0 \
    LANG=C.UTF-8
# One start, whose classes the cache keeps ready for every later one.
RUN /opt/java/bin/java --sun-misc-unsafe-memory-access=allow -XX:+UseCompactObjectHeaders \
    -XX:AOTCacheOutput=/opt/pgquiver.aot -Dspring.context.exit=onRefresh \
    -jar /opt/pgquiver.jar serve --pgquiver.data-dir=/tmp/training --pgquiver.admin-password=training \
    --pgquiver.database-url=postgres://training:training@127.0.0.1/training \
 && rm -rf /tmp/training \
 && install -d -o 10001 -g 0 -m 0770 /data
USER 10001
VOLUME /data
EXPOSE 6432/tcp 6433/udp 8080/tcp
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s \
    CMD ["/opt/java/bin/java", "-Xmx32m", "-XX:TieredStopAtLevel=1", "-jar", "/opt/pgquiver.jar", "health"]
# Without Unsafe, Netty's buffers are slower.
ENTRYPOINT ["/opt/java/bin/java", "--sun-misc-unsafe-memory-access=allow", "-XX:+UseCompactObjectHeaders", \
    "-XX:AOTCache=/opt/pgquiver.aot", "-jar", "/opt/pgquiver.jar"]
CMD ["serve"]
